import { acknowledged } from '../recovery/steps';
import { startSentinel, until } from '../support';
import { scenariosOn } from '../support/scenario';
import {
  expectToRideOut,
  failureOf,
  lineUp,
  outlastLease,
  untilHeartbeats,
  useEverything,
} from '../support/steps';

const scenario = scenariosOn(() => startSentinel({ password: 'secret' }));
// A split vote among the Sentinels, on a busy machine, must still fit in one lease.
const patient = { watchdogMs: 60_000, unavailableMs: 30_000 };
const TIMEOUT_MS = 120_000;

scenario(
  'holders and waiters ride out the death of the primary',
  (scene) => expectToRideOut(scene, () => scene.deployment.failover(), patient),
  TIMEOUT_MS,
);

scenario(
  'holders and waiters ride out a frozen primary',
  (scene) =>
    expectToRideOut(
      scene,
      async () => {
        const primary = await scene.deployment.primary();
        primary.freeze();
        await until(async () => (await scene.deployment.primary()) !== primary, { timeoutMs: 45_000 });
      },
      patient,
    ),
  TIMEOUT_MS,
);

scenario(
  'holders and waiters ride out a manual failover',
  (scene) => expectToRideOut(scene, () => scene.deployment.failover({ crash: false }), patient),
  TIMEOUT_MS,
);

scenario(
  'waiters leave a replaced primary without waiting for Sentinel to demote it',
  async (scene) => {
    const hold = await scene.client(patient).getFairLock('a').acquire();
    const { served } = await lineUp([scene.client(patient).getFairLock('a')]);
    // Demotion would close the connection, and so tell the waiter.
    await scene.admin.acl('SETUSER', 'default', '-slaveof', '-replicaof');
    const { from } = await scene.deployment.failover({ crash: false });

    await untilHeartbeats(scene.deployment, 1);
    expect((await from.info('replication')).role).toBe('master');
    await hold.extend(30_000);
    await hold.release();
    await served;
  },
  TIMEOUT_MS,
);

scenario(
  'a primary that has been replaced grants nothing, though it still takes writes',
  async (scene) => {
    const stale = scene.client(patient).getLock('a');
    await stale.withLock(() => {});
    const { from, to } = await scene.deployment.failover({ crash: false });
    await until(async () => (await from.info('replication')).connected_slaves === '0');
    await until(async () => (await to.info('replication')).connected_slaves !== '0');

    const hold = await scene.client(patient).getLock('a').acquire();
    expect(await stale.tryAcquire()).toBeNull();
    await hold.release();
  },
  TIMEOUT_MS,
);

scenario('a dead replica holds up neither a holder nor its waiters for good', (scene) =>
  expectToRideOut(scene, () => scene.deployment.servers[2].kill(), patient),
);

scenario('everything works through Sentinel, also with the first Sentinel frozen', async (scene) => {
  scene.deployment.sentinels[0].freeze();
  const options = { ioredis: { lazyConnect: true, db: 2, keyPrefix: 'app:' } };
  await useEverything(scene.client(options), scene.client(options));
  expect(scene.warnings).toEqual([]);
});

const enter = (locks) => locks.getLock('a').withLock(() => 'entered');

scenario(
  'a primary whose replicas are all dead is used alone, on the word of the Sentinels',
  async (scene) => {
    const veteran = scene.client();
    await enter(veteran);
    await Promise.all(scene.deployment.servers.slice(1).map((replica) => replica.kill()));
    expect([await enter(veteran), await enter(scene.client())]).toEqual(['entered', 'entered']);
  },
);

scenario('one Sentinel speaks for the others to a client that cannot reach them', async (scene) => {
  const { servers, sentinels } = scene.deployment;
  const via = await scene.deployment.proxied();
  for (const sentinel of sentinels.slice(1)) await via.proxyOf(sentinel).refuse();
  await servers[2].kill();
  expect(await enter(scene.client({ via }))).toBe('entered');
});

scenario(
  'with a replica missing, one Sentinel of three is not enough, even for a new client',
  async (scene) => {
    const { servers, sentinels } = scene.deployment;
    await Promise.all([servers[2], ...sentinels.slice(1)].map((server) => server.kill()));
    const error = await failureOf(enter(scene.client({ unavailableMs: 5000 })));
    expect(error.message).toContain('no majority of the Sentinels');
  },
);

scenario('no Sentinel is needed while all replicas confirm', async (scene) => {
  const locks = scene.client();
  await enter(locks);
  await Promise.all(scene.deployment.sentinels.map((sentinel) => sentinel.kill()));
  await outlastLease(scene.admin, 2500);
  expect(await enter(locks)).toBe('entered');
  await Promise.all(scene.deployment.sentinels.map((sentinel) => sentinel.start()));
});

scenario(
  'an old primary that comes back as a primary does not stop its successor',
  async (scene) => {
    const { from } = await scene.deployment.failover();
    from.configure(['user default on >secret ~* &* +@all -slaveof -replicaof']);
    await from.start();
    expect(await enter(scene.client())).toBe('entered');
    expect((await from.info('replication')).role).toBe('master');
  },
  TIMEOUT_MS,
);

scenario(
  'a fixed lease that a replica missed follows a failover, though the old primary still answers',
  async (scene) => {
    await scene.deployment.servers[2].kill();
    const locks = scene.client();
    const recoveries = [];
    locks.on('recovery', ({ reason }) => recoveries.push(reason));
    const hold = await locks.getLock('a').acquire({ leaseMs: 100_000 });
    await scene.admin.acl('SETUSER', 'default', '-slaveof', '-replicaof');
    const { admin } = scene.deployment.sentinels[0];
    await until(async () => (await admin.call('SENTINEL', 'SLAVES', 'primary')).join().includes('s_down'));
    await scene.deployment.failover({ crash: false });
    await until(() => recoveries.includes('failover'), { timeoutMs: 10_000 });
    await hold.release();
  },
  TIMEOUT_MS,
);

const linked = scenariosOn(() => acknowledged(startSentinel({ linked: true, downAfterMs: 30_000 })));

linked(
  'locks go on when a replica is cut off from a primary that the Sentinels still hear',
  async (scene) => {
    const locks = scene.client();
    await enter(locks);
    scene.deployment.partition([scene.server], [scene.deployment.servers[1]]);
    expect(await enter(locks)).toBe('entered');
  },
);

linked('a primary that is cut off grants nothing, though the Sentinels still name it', async (scene) => {
  const locks = scene.client({ unavailableMs: 4000 });
  await enter(locks);
  scene.deployment.partition([scene.server, scene.deployment.servers[1]]);
  expect((await failureOf(enter(locks))).message).toContain('a replica is cut off');
});
