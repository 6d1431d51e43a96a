import { once } from 'node:events';
import { Redis } from 'ioredis';
import { assertNoLeaks, startProxy, startServer, until } from '..';

let server, proxy, clients;

async function client() {
  const redis = new Redis(proxy.url, { lazyConnect: true, retryStrategy: null }).on('error', () => {});
  clients.push(redis);
  await redis.connect();
  return redis;
}

beforeEach(async () => {
  server = await startServer();
  proxy = await startProxy(server);
  clients = [];
});

afterEach(async () => {
  await proxy.stop();
  await until(() => clients.every(({ status }) => status === 'end'));
  await assertNoLeaks(server, { dataKeys: ['n'] });
  await server.stop();
});

test('refuses connections until healed', async () => {
  await proxy.refuse();
  await expect(client()).rejects.toThrow();
  await proxy.heal();
  expect(await (await client()).ping()).toBe('PONG');
});

test('a black hole delivers late what it swallowed', async () => {
  const redis = await client();
  proxy.blackHole();
  const reply = redis.incr('n');
  await once(proxy, 'request');
  expect(await server.admin.get('n')).toBeNull();
  await proxy.heal();
  expect(await reply).toBe(1);
});

test('a held request runs only when delivered, after its client was cut', async () => {
  const redis = await client();
  const held = proxy.holdNextRequest(/incr/);
  await expect(redis.incr('n')).rejects.toThrow(/closed/i);
  expect(await server.admin.get('n')).toBeNull();
  await (await held).deliver();
  expect(await server.admin.get('n')).toBe('1');
});

test('NOSCRIPT does not count as the reply to lose', async () => {
  const redis = await client();
  const lost = proxy.loseNextReply('evalsha');
  await expect(redis.evalsha('0'.repeat(40), 0)).rejects.toThrow('NOSCRIPT');
  await expect(redis.eval("return redis.call('incr', 'n')", 0)).rejects.toThrow(/closed/i);
  await lost;
  expect(await server.admin.get('n')).toBe('1');
});

test('cuts subscribers and spares the rest', async () => {
  const [subscriber, other] = [await client(), await client()];
  await subscriber.subscribe('news');
  proxy.cutSubscribers();
  await until(() => subscriber.status === 'end');
  expect(await other.ping()).toBe('PONG');
});

test('adds latency each way', async () => {
  const redis = await client();
  proxy.setLatency(40);
  const start = performance.now();
  await redis.ping();
  expect(performance.now() - start).toBeGreaterThanOrEqual(80);
});
