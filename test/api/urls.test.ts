import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { createLocks } from 'redis-baton';
import { assertNoLeaks, startServer } from '../support';
import { failureOf } from '../support/steps';

const PASSWORD = 'p@ss/w:rd#%?';
const encoded = encodeURIComponent(PASSWORD);

let folder, open, guarded;
beforeAll(async () => {
  folder = mkdtempSync(join(tmpdir(), 'socket-'));
  open = await startServer({ args: ['--unixsocket', join(folder, 's')] });
  guarded = await startServer({ password: PASSWORD });
  await guarded.admin.acl('SETUSER', 'app', 'on', '>secret', '>back\\slash', '~*', '&*', '+@all');
});
afterAll(async () => {
  await Promise.all([open.stop(), guarded.stop()]);
  rmSync(folder, { recursive: true });
});
afterEach(() => Promise.all([assertNoLeaks(open), assertNoLeaks(guarded)]));

test.each([
  ['host and port', () => [open, `redis://${open.address}`, 0]],
  ['a trailing slash', () => [open, `redis://${open.address}/`, 0]],
  ['a database', () => [open, `redis://${open.address}/3`, 3]],
  ['a query', () => [open, `redis://${open.address}?db=4`, 4]],
  ['no scheme', () => [open, open.address, 0]],
  ['a socket path', () => [open, join(folder, 's'), 0]],
  ['the scheme valkey', () => [open, `valkey://${open.address}/3`, 3]],
  ['a scheme in capitals', () => [open, `REDIS://${open.address}/3`, 3]],
  ['only a port', () => [open, `${open.port}`, 0]],
  ['the scheme unix', () => [open, `unix://${join(folder, 's')}`, 0]],
  ['the scheme redis+unix and a database', () => [open, `redis+unix://${join(folder, 's')}?db=5`, 5]],
  ['ssl=false', () => [open, `redis://${open.address}?ssl=false`, 0]],
  ['tls=false', () => [open, `redis://${open.address}?tls=false`, 0]],
  ['database in the query', () => [open, `redis://${open.address}?database=4`, 4]],
  ['a backslash in the password', () => [guarded, `redis://app:back\\slash@${guarded.address}/2`, 2]],
  ['the class URL', () => [open, new URL(`redis://${open.address}/3`), 3]],
  ['options in its place', () => [guarded, { ...guarded.options, db: 6 }, 6]],
  ['a percent-encoded password', () => [guarded, `redis://:${encoded}@${guarded.address}`, 0]],
  ['a user, a password and a database', () => [guarded, `redis://app:secret@${guarded.address}/2`, 2]],
])('a URL with %s puts the lock where it says', async (_, target) => {
  const [server, redis, db] = target();
  const locks = createLocks({ redis });
  const observer = server.admin.duplicate({ db });
  try {
    expect(await locks.getLock('a').withLock(() => observer.hvals('lock:a'))).toEqual(['1']);
  } finally {
    observer.disconnect();
    await locks.close();
  }
});

test.each(['rediss://@', 'REDISS://@', 'valkeys://@', 'redis://@?ssl=true', 'redis://@?tls=1'])(
  '%s speaks TLS',
  async (form) => {
    const server = await startServer({ tls: true });
    const locks = createLocks({ redis: form.replace('@', server.address), unavailableMs: 1000 });
    const { message } = await failureOf(locks.getLock('a').acquire());
    await locks.close();
    await server.stop();
    expect(message).toMatch(/self.signed certificate/);
  },
);

test.each([
  [
    { isOpen: false, sendCommand() {}, options: { password: 'hunter2' } },
    'a node-redis client. Pass its URL',
  ],
  [{ url: 'redis://:hunter2@127.0.0.1:1' }, '"url"'],
  [{ socket: { port: 1 }, password: 'hunter2' }, '"socket"'],
  [{ port: 1, database: 3 }, '"database"'],
  [{ host: 'redis://:hunter2@127.0.0.1:1' }, 'a URL in the place of the host'],
  [{ port: 1, db: NaN }, 'db must be a whole number'],
])('%j is refused with what is wrong with it', (redis, message) => {
  expect(() => createLocks({ redis })).toThrow(message);
  expect(() => createLocks({ redis })).not.toThrow('hunter2');
});

test('options of ioredis that are given bare are shown their place', () => {
  expect(() => createLocks(open.options)).toThrow('createLocks({ redis })');
});

// A client connects on first use, so none of these is ever dialled.
test.each([
  '',
  ' ',
  'redis://',
  'redis:///0',
  'redis:/127.0.0.1',
  'http://:hunter2@127.0.0.1:1',
  'redis://:hunter2@127.0.0.1:port',
  'redis://:hunter2@127.0.0.1:99999',
  'redis://:hunter2@127.0.0.1:1/zero',
  'redis://:hunter2@127.0.0.1:1/0/1',
  'redis://:hunter2/x@127.0.0.1:1',
  'redis://:hunter2#x@127.0.0.1:1',
  'redis://:hunter2%@127.0.0.1:1',
  'redis://:hunter2@127.0.0.1:1,127.0.0.1:2',
  '"redis://:hunter2@127.0.0.1:1"',
  'redis://[::1',
  'redis://:hunter2@127.0.0.1:1?db=zero',
  'redis://:hunter2@127.0.0.1:1/1?db=2',
  'redis://:hunter2@127.0.0.1:1?ssl=perhaps',
  'rediss://:hunter2@127.0.0.1:1?ssl=false',
  'unix://',
  '99999',
])('%j is refused at once, with the right form and without its password', (redis) => {
  let error;
  try {
    void createLocks({ redis }).close();
  } catch (thrown) {
    error = thrown;
  }
  expect(error).toBeInstanceOf(TypeError);
  expect(error.message).toContain('redis://[user:password@]host');
  expect(inspect(error)).not.toContain('hunter2');
});
