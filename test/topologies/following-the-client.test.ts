import { once } from 'node:events';
import { startCluster, startSentinel, until } from '../support';
import { scenario, scenariosOn } from '../support/scenario';
import { failureOf } from '../support/steps';

const onCluster = scenariosOn(() => startCluster({ password: 'old' }));
const onSentinel = scenariosOn(() => startSentinel());
const visit = (locks) => locks.getMultiLock(['a', 'b', 'c']).withLock(() => 'ran');
const keyspace = async (server) => Object.keys(await server.info('keyspace'));

async function changePassword({ servers }) {
  for (const { admin } of servers) {
    await admin.config('SET', 'requirepass', 'new');
    await admin.client('KILL', 'TYPE', 'normal');
    await admin.client('KILL', 'TYPE', 'pubsub');
  }
}

// The two versions keep the database and the password in different places.
for (const version of ['ioredis5', 'ioredis']) {
  const { Cluster, Redis } = require(version);
  const use = async (redis, run) => {
    redis.on('error', () => {});
    await run(redis).finally(() => redis.disconnect());
  };

  scenario(`${version}: the database of select() is used while the client reconnects`, (scene) =>
    use(new Redis({ ...scene.server.options, retryStrategy: (n) => (n < 2 ? 1 : 60_000) }), async (redis) => {
      await redis.select(3);
      const [early, late] = [scene.client({ redis }), scene.client({ redis })];
      await visit(early);
      await scene.server.kill();
      await until(() => redis.retryAttempts === 2);
      await scene.server.start();
      await Promise.all([visit(early), visit(late)]);
      expect(await keyspace(scene.server)).toEqual(['db3']);
    }),
  );

  onCluster(`${version}: a password given in the seed URLs goes on working`, (scene) => {
    const seeds = scene.deployment.servers.map(({ url }) => url);
    return use(new Cluster(seeds), async (redis) => {
      const locks = scene.client({ redis });
      await locks.getLock('a').withLock(async () => {
        for (const _ of ['first', 'second']) {
          const names = [];
          for await (const { name } of locks.list()) names.push(name);
          expect(names).toEqual(['a']);
        }
      });
    });
  });

  const ways = {
    options: (redis) => (redis.options.redisOptions.password = 'new'),
    nodes: (redis) => {
      const update = (node) => (node.options.password = 'new');
      redis.on('+node', update).nodes().forEach(update);
    },
  };
  for (const [place, update] of Object.entries(ways)) {
    onCluster(`${version}: a new password in the Cluster's ${place} is used`, (scene) => {
      const seeds = scene.deployment.servers.map(({ host, port }) => ({ host, port }));
      return use(
        new Cluster(seeds, { redisOptions: { password: 'old' }, clusterRetryStrategy: () => 0 }),
        async (redis) => {
          const locks = scene.client({ redis });
          await visit(locks);
          update(redis);
          await changePassword(scene.deployment);
          if (place === 'nodes') await until(() => redis.get('a').then(() => true));
          expect(await visit(locks)).toBe('ran');
        },
      );
    });
  }
}

scenario(
  'after a later select(), holds end as usual and no lock is taken in either database',
  async (scene) => {
    const { redis } = scene.connect();
    const locks = scene.client({ redis, unavailableMs: 1000 });
    const hold = await locks.getLock('held').acquire();
    await redis.select(3);
    await scene.admin.client('KILL', 'TYPE', 'normal');
    expect((await failureOf(visit(locks))).message).toContain(
      'selected database 3, but the locks are in database 0',
    );
    await hold.release();
    await redis.select(0);
    expect(await visit(locks)).toBe('ran');
    expect(await keyspace(scene.server)).toEqual(['db0']);
  },
);

onCluster('a Cluster is found through the nodes of the client when its only seed is gone', async (scene) => {
  const route = await scene.deployment.proxied();
  const description = { ...scene.deployment.description, nodes: route.description.nodes.slice(0, 1) };
  const { redis } = scene.connect({ via: { description } });
  await once(redis, 'ready');
  await route.refuse();
  expect(await visit(scene.client({ redis, unavailableMs: 3000 }))).toBe('ran');
});

for (const lazyConnect of [false, true]) {
  onSentinel(
    `the other Sentinels are used when the only listed one is gone (lazyConnect: ${lazyConnect})`,
    async (scene) => {
      const { description, sentinels } = scene.deployment;
      const peers = () => sentinels[0].admin.call('SENTINEL', 'SENTINELS', description.name);
      await until(async () => !(await peers()).join().includes('disconnected'));
      const via = { description: { ...description, nodes: description.nodes.slice(0, 1) } };
      const { redis } = scene.connect({ via, ioredis: { lazyConnect } });
      const locks = scene.client({ redis, unavailableMs: 3000 });
      // Either the application's client has heard of the others, or only the library has.
      await (lazyConnect ? visit(locks) : redis.ping());
      await sentinels[0].kill();
      await scene.admin.client('KILL', 'TYPE', 'normal');
      expect(await visit(locks)).toBe('ran');
    },
  );
}

onSentinel('failoverDetector does not keep an idle process alive', async (scene) => {
  const { description } = scene.deployment;
  const credentials = { failoverDetector: true, lazyConnect: true };
  const worker = scene.worker({ via: { description: { ...description, credentials } } });
  await worker.call('visit', 'a');
  await worker.call('letGo');
  let code;
  void worker.exited.then((exit) => (code = exit.code));
  await until(() => code === 0, { what: 'the process to exit' });
});
