import { once } from 'node:events';
import { request } from 'node:http';
import { join } from 'node:path';
import { createLocks } from 'redis-baton';
import { assertNoLeaks, startChild, startSingle, until } from '../support';

let redis;
let locks;

beforeAll(async () => (redis = await startSingle()));
beforeEach(() => void (locks = createLocks({ redis: redis.url })));
afterEach(async () => {
  await locks.close();
  await assertNoLeaks(redis);
});

const startExample = (file, env = {}) =>
  startChild(join(__dirname, '../../examples/integrations', file), { env: { REDIS_URL: redis.url, ...env } });

async function outputOf(file) {
  const example = startExample(file);
  expect({ ...(await example.exited), stderr: example.stderr }).toMatchObject({ code: 0, stderr: '' });
  return example.stdout;
}

test("OpenTelemetry gets a wait span and a hold span under each caller's own span", async () => {
  const spans = [...(await outputOf('tracing.mts')).matchAll(/^(.*) after (\d+) ms$/gm)];
  expect(spans.map(([, span]) => String(span)).sort()).toEqual([
    'checkout a > lock hold: released',
    'checkout a > lock wait: acquired',
    'checkout b > lock hold: released',
    'checkout b > lock wait: acquired',
  ]);
  // Only the first wait is not behind, or around, a body of 100 ms.
  for (const [, , ms] of spans.slice(1)) expect(Number(ms)).toBeGreaterThan(90);
});

test('prom-client counts waits and holds by group and outcome', async () => {
  const lines = (await outputOf('metrics.mts')).split('\n');
  expect(lines.filter((line) => line.includes('_count'))).toEqual([
    'lock_wait_seconds_count{group="example:goods",outcome="acquired"} 2',
    'lock_wait_seconds_count{group="example:goods",outcome="busy"} 1',
    'lock_hold_seconds_count{group="example:goods",outcome="released"} 2',
  ]);
  expect(lines).toContain('lock_hold_seconds_bucket{le="0.01",group="example:goods",outcome="released"} 0');
});

describe('the Fastify server', () => {
  const lock = () => locks.getFairLock('example:goods:001');
  const queued = (length) => until(async () => (await lock().inspect()).waiters.length === length);

  async function startShop(env = {}) {
    const server = startExample('fastify-server.mts', { PORT: '0', WORK_MS: '10', ...env });
    const [url] = await until(() => /http:\S+(?=\n)/.exec(server.stdout));
    const order = (options?) => fetch(`${url}/orders/001`, { method: 'POST', body: 'one', ...options });
    return { server, url, order };
  }

  test('cancels the wait of a dropped request', async () => {
    const { server, order } = await startShop();
    const hold = await lock().acquire();
    const impatient = new AbortController();
    const dropped = order({ signal: impatient.signal }).catch(({ name }) => name);
    await queued(1);
    const served = order();
    await queued(2);
    impatient.abort();
    expect(await dropped).toBe('AbortError');
    await queued(1);

    await hold.release();
    expect(await (await served).json()).toEqual({ token: expect.any(Number) });
    expect(await server.kill('SIGTERM')).toEqual({ code: 0, signal: null });
    expect(server.stdout).toMatch(/^listening.*\nsold "001".*\ndrained\n$/);
  });

  test('finishes every running request after SIGTERM, also one that has yet to ask for its lock', async () => {
    const { server, url, order } = await startShop();
    const hold = await lock().acquire();
    const headers = { 'content-type': 'text/plain', expect: '100-continue' };
    const uploading = request(`${url}/orders/001`, { method: 'POST', headers });
    await once(uploading, 'continue');
    const waiting = Array.from({ length: 39 }, () => order());
    await queued(39);

    const exited = server.kill('SIGTERM');
    await until(() => fetch(url).then(() => false, Boolean), { what: 'the server to stop listening' });
    const uploaded = once(uploading.end('one'), 'response');
    await hold.release();

    const statuses = (await Promise.all(waiting)).map(({ status }) => status);
    expect([...statuses, (await uploaded)[0].resume().statusCode]).toEqual(Array(40).fill(200));
    expect(await exited).toEqual({ code: 0, signal: null });
    expect(server.stdout.match(/^sold/gm)).toHaveLength(40);
  });

  test('turns away what still waits when the grace period ends', async () => {
    const { server, order } = await startShop({ GRACE_MS: '200' });
    const hold = await lock().acquire();
    const turnedAway = order();
    await queued(1);
    const exited = server.kill('SIGTERM');
    expect((await turnedAway).status).toBe(503);
    expect(await (await turnedAway).json()).toEqual({ code: 'LOCK_CLOSED' });
    expect(await exited).toEqual({ code: 0, signal: null });
    await hold.release();
  });
});
