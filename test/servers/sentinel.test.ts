import { startSentinel, until } from '../support';
import { scenariosOn } from '../support/scenario';
import { expectToRideOut, lineUp, untilHeartbeats, useEverything } from '../support/steps';

const scenario = scenariosOn(() => startSentinel({ password: 'secret' }));
// A split vote among the Sentinels, on a busy machine, must still fit in one lease.
const patient = { watchdogMs: 60_000 };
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

// A Sentinel that has just changed primaries has no live replica to show either.
scenario('a new client doubts for a while a primary whose replicas are all missing', async (scene) => {
  const { servers, sentinels } = scene.deployment;
  await Promise.all(servers.slice(1).map((replica) => replica.kill()));
  for (const { admin } of sentinels) {
    const flags = async () => (await admin.call('SENTINEL', 'SLAVES', 'primary')).flat();
    await until(async () => (await flags()).filter((field) => /s_down/.test(field)).length === 2);
  }

  const startedAt = performance.now();
  const enteredAt = await scene
    .client(patient)
    .getLock('a')
    .withLock(() => performance.now());
  expect(enteredAt - startedAt).toBeGreaterThan(3000);
});
