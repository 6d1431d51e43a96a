import { spawnSync } from 'node:child_process';
import { dirname, join } from 'node:path';
import { synchronized } from 'redis-baton';
import { assertNoLeaks, startChild, startSingle } from '../support';

const TSC = join(dirname(require.resolve('typescript/package.json')), 'bin/tsc');
const PROJECTS = { standard: 'tsconfig.standard.json', legacy: 'tsconfig.json' };
const compiled = {};
let redis;

beforeAll(async () => {
  for (const [kind, file] of Object.entries(PROJECTS)) {
    const args = [TSC, '--project', join(__dirname, 'fixtures', file)];
    compiled[kind] = spawnSync(process.execPath, args, { encoding: 'utf8' });
  }
  redis = await startSingle();
});
afterEach(() => assertNoLeaks(redis));

const start = (kind, file) =>
  startChild(join(__dirname, '../../.cache/decorators', kind, file), { env: { REDIS_URL: redis.url } });

describe.each(Object.keys(PROJECTS))('as a %s decorator', (kind) => {
  test('it infers the instance and the arguments, and accepts only async methods', () => {
    expect(compiled[kind]).toMatchObject({ stdout: '', status: 0 });
  });

  test('it excludes other clients, re-enters, takes options, and keeps results, errors and the name', async () => {
    const shop = start(kind, 'shop.js');
    await shop.exited;
    expect(shop.stderr).toBe('');
    expect(JSON.parse(shop.stdout)).toEqual({
      sold: { a: 30, b: 6 },
      depths: [2],
      thrown: 'held: true',
      busy: 'LOCK_TIMEOUT',
      name: 'buy',
      length: 2,
    });
  });
});

test('NestJS keeps routes, parameters, status codes and guards in any order of decorators', async () => {
  const app = start('legacy', 'nest-app.js');
  const url = await app.next();
  const post = (path) => fetch(`${url}/${path}`, { method: 'POST' });

  const routes = ['above', 'below', 'inside'];
  const responses = await Promise.all([...routes, ...routes].map((route) => post(`${route}/001`)));
  expect(responses.map(({ status }) => status)).toEqual(Array(6).fill(202));
  const bodies = await Promise.all(responses.map((response) => response.json()));
  expect(bodies.sort((a, b) => a.sold - b.sold)).toEqual(
    [1, 2, 3, 4, 5, 6].map((sold) => ({ sold, depth: 2 })),
  );
  expect((await post('guarded')).status).toBe(403);
  await app.kill('SIGTERM');
});

test('misuse that the types would catch gives a plain error in JavaScript', async () => {
  expect(() => synchronized('goods')).toThrow("synchronized needs a function; got 'goods'");
  const decorator = synchronized(() => 'goods');
  expect(() => decorator(() => {}, { kind: 'getter' })).toThrow('only on methods');
  expect(() => decorator({}, 'field', undefined)).toThrow('only on methods');
  const body = jest.fn();
  await expect(decorator(body, { kind: 'method' })()).rejects.toThrow("must return a lock; got 'goods'");
  expect(body).not.toHaveBeenCalled();
});
