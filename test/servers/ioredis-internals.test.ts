// The private parts of ioredis that the library reads, in each version that it supports.
import { once } from 'node:events';
import { databaseOf, seedsOf, sentinelsOf } from '../../src/stores/redis/connection/ioredis-internals';
import { startSentinel, until } from '../support';
import { PACKAGES } from '../support/ioredis';

let deployment;
beforeAll(async () => (deployment = await startSentinel()));
afterAll(() => deployment.stop());

// By path, since the name `ioredis` may stand for another version in this run.
describe.each(Object.values(PACKAGES))('%s', (name) => {
  const { Cluster, Redis } = require(`../../node_modules/${name}`);

  test('the database is that of the options, and then that of select(), even during a reconnect', async () => {
    const route = await deployment.proxied();
    const { host, port } = route.proxyOf(deployment.servers[0]);
    const redis = new Redis({
      host,
      port,
      db: 2,
      disconnectTimeout: 0,
      lazyConnect: true,
      retryStrategy: () => 1,
    });
    redis.on('error', () => {});
    expect(databaseOf(redis)).toBe(2);
    await redis.connect();
    await redis.select(3);
    expect(databaseOf(redis)).toBe(3);

    await route.refuse();
    await until(() => redis.retryAttempts > 2);
    expect(databaseOf(redis)).toBe(3);
    redis.disconnect();
  });

  test('the Sentinels include those that the client was told of', async () => {
    const { description, sentinels } = deployment;
    const peers = () => sentinels[0].admin.call('SENTINEL', 'SENTINELS', description.name);
    await until(async () => !(await peers()).join().includes('disconnected'));
    const redis = new Redis({ sentinels: description.nodes.slice(0, 1), name: description.name });
    await once(redis, 'ready');
    const portsOf = (addresses) => new Set(addresses.map(({ port }) => port));
    expect(portsOf(sentinelsOf(redis))).toEqual(portsOf(sentinels));
    redis.disconnect();
  });

  test("a Cluster's seeds have their passwords, and the addresses that its dnsLookup gives", async () => {
    const dnsLookup = (_host, done) => done(null, '127.0.0.2');
    const cluster = new Cluster(['redis://:secret@seed.invalid:7001'], { lazyConnect: true, dnsLookup });
    expect(await seedsOf(cluster)).toMatchObject([{ host: '127.0.0.2', port: 7001, password: 'secret' }]);
  });
});
