import { once } from 'node:events';
import { createConnection } from 'node:net';
import { startChild, until } from '..';

const script = require.resolve('./echo-child.js');

test('calls bring back values, errors and the death of the child', async () => {
  const child = startChild(script);
  expect(await child.call('add', 1, 2)).toBe(3);
  await expect(child.call('fail')).rejects.toMatchObject({ name: 'RangeError', message: 'too far' });
  const pending = child.call('never');
  await child.kill();
  await expect(pending).rejects.toThrow('SIGKILL');
});

test('a frozen server dies with the process that started it', async () => {
  const child = startChild(script);
  const port = await child.call('startFrozenServer');
  const refused = () => {
    const socket = createConnection(port, '127.0.0.1');
    return once(socket, 'connect').then(
      () => void socket.destroy(),
      () => true,
    );
  };
  expect(await refused()).toBeUndefined();
  await child.kill();
  await until(refused);
});

test('IOREDIS=5 redirects both require and import', async () => {
  const child = startChild(script, { env: { IOREDIS: '5' } });
  expect(await child.call('ioredisFiles')).toEqual([true, expect.stringContaining('ioredis5')]);
  await child.kill();
});
