import { startCluster, until } from '../support';
import { replicasOf } from '../support/roles';
import { scenariosOn } from '../support/scenario';
import { expectToRideOut, expectWakeUpsByMessage, failureOf, lineUp, useEverything } from '../support/steps';

const scenario = scenariosOn(() => startCluster({ password: 'secret', nodeTimeoutMs: 15_000 }));
const withReplicas = scenariosOn(() => startCluster({ replicas: 1 }));
const patient = { watchdogMs: 60_000 };
const TIMEOUT_MS = 120_000;

const ownerOf = async (cluster, key) => cluster.ownerOf(await cluster.slotOf(key));

const FAILOVERS = {
  'the death of their primary': (cluster, primary) => cluster.failover(primary),
  'a manual failover': (cluster, primary) => cluster.failover(primary, { crash: false }),
  'a frozen primary': async (cluster, primary) => {
    primary.freeze();
    await until(async () => (await cluster.primaries()).length === 3, { timeoutMs: 45_000 });
    await cluster.healthy();
  },
};

for (const [what, failover] of Object.entries(FAILOVERS)) {
  withReplicas(
    `holders and waiters ride out ${what}`,
    async (scene) => {
      const primary = await ownerOf(scene.deployment, 'lock:a');
      await expectToRideOut(scene, () => failover(scene.deployment, primary), patient);
    },
    TIMEOUT_MS,
  );
}

for (const fault of ['kill', 'freeze']) {
  scenariosOn(() => startCluster({ replicas: 1, password: 'secret', nodeTimeoutMs: 60_000 }))(
    `locks go on after a ${fault} of the only replica, before the Cluster has noticed`,
    async (scene) => {
      const [replica] = await replicasOf(scene.deployment, await ownerOf(scene.deployment, 'lock:a'));
      const hold = await scene.client().getLock('a').acquire();
      await replica[fault]();
      await hold.extend(30_000);
      await hold.release();
      expect(
        await scene
          .client()
          .getLock('a')
          .withLock(() => 'entered'),
      ).toBe('entered');
    },
  );
}

scenario('holders and waiters ride out the migration of their slot', async (scene) => {
  const cluster = scene.deployment;
  const slot = await cluster.slotOf('lock:a');
  await expectToRideOut(scene, () => cluster.migrateSlot(slot));
  await expectToRideOut(scene, async () => {
    const move = await cluster.beginMigration(slot);
    await move.moveKeys(2);
    // Until a heartbeat or a renewal has met the half-moved slot.
    await until(async () => /TRYAGAIN|ASK/.test(await move.from.admin.info('errorstats')));
    await move.finish();
  });
});

scenario('a release and an acquire during a migration take effect after it', async (scene) => {
  const cluster = scene.deployment;
  const hold = await scene.client().getFairLock('a').acquire();
  const lock = scene.client().getFairLock('a');
  const { served } = await lineUp([lock, lock]);
  const move = await cluster.beginMigration(await cluster.slotOf('lock:a'));
  await move.moveKeys(1);
  const calls = [
    hold.release(),
    scene
      .client()
      .getFairLock('a')
      .withLock(() => {}),
  ];
  await until(async () => /TRYAGAIN|ASK/.test(await move.from.admin.info('errorstats')));
  await move.finish();
  await Promise.all(calls);
  expect(await served).toEqual([0, 1]);
  expect(scene.warnings).toEqual([]);
});

scenario('everything works on a Cluster, with any name and client options', async (scene) => {
  const [one, other] = [scene.client(), scene.client()];
  await useEverything(one, other);
  for (const name of ['{a}', 'a{b}c', '{}', 'a{}b}', '{', '}{', '{{a}}', '商品 1\r\n', 'x'.repeat(1024)]) {
    await expectWakeUpsByMessage(one, other, name);
  }
  for (const keyPrefix of ['app:', '{app}:']) {
    const cluster = {
      keyPrefix,
      lazyConnect: true,
      enableOfflineQueue: false,
      enableAutoPipelining: true,
      scaleReads: 'all',
    };
    const locks = scene.client({ cluster });
    await useEverything(locks, scene.client({ cluster }));
    const { admin } = await ownerOf(scene.deployment, `${keyPrefix}lock:a`);
    expect(await locks.getLock('a').withLock(() => admin.exists(`${keyPrefix}lock:a`))).toBe(1);
  }
  expect(scene.warnings).toEqual([]);
});

scenario('a plain client on a Cluster node is told to use a Cluster', async (scene) => {
  const error = await failureOf(scene.client({ redis: scene.server.url }).getLock('a').acquire());
  expect(error.message).toContain('pass an ioredis Cluster');
});
