// What Java's read/write lock looks at must come back with a hold. test/interop has the tests with Java itself.
import { startSingle, until } from '../support';
import { fillMemory } from '../support/mishaps';
import { scenario, scenariosOn } from '../support/scenario';
import { BRIEF, expectToSurvive, untilGranting } from './steps';

const SHARED = { ...BRIEF, redisson: true };
const TIMEOUT_KEY = '{read}:baton:rwlock_timeout:1';

async function holdBothSides(locks, options?) {
  const read = () => locks.getReadWriteLock('read').readLock.acquire(options);
  return [await read(), await read(), await locks.getReadWriteLock('write').writeLock.acquire(options)];
}

async function expectKept(scene, holds) {
  const modes = () => Promise.all(['read', 'write'].map((name) => scene.admin.hget(name, 'mode')));
  await until(async () => (await modes()).join() === 'read,write');
  expect(await scene.admin.pttl(TIMEOUT_KEY)).toBeGreaterThan(0);
  await Promise.all(holds.map((hold) => hold.release()));
}

scenario('a hold and its queue outlive a restart', (scene) =>
  expectToSurvive(scene, () => scene.server.restart(), SHARED),
);

scenario('readers and a writer are written back after a restart as Java needs them', async (scene) => {
  const locks = scene.client(SHARED);
  const holds = await holdBothSides(locks);
  await scene.server.restart();
  await untilGranting(locks);
  await expectKept(scene, holds);
});

scenario('they stay so through an export, a resume and then a restart', async (scene) => {
  const [from, to] = [scene.client(SHARED), scene.client(SHARED)];
  const texts = await Promise.all(
    (await holdBothSides(from)).map((hold) => hold.export({ leaseMs: 30_000 })),
  );
  await expectKept(scene, []);
  const holds = await Promise.all(texts.map((text) => to.resume(text)));
  await expectKept(scene, []);
  await scene.server.restart();
  await untilGranting(to);
  await expectKept(scene, holds);
});

scenariosOn(() => startSingle({ args: ['--maxmemory', '100mb', '--maxmemory-policy', 'volatile-ttl'] }))(
  'readers and a writer are put back after an eviction as Java needs them',
  async (scene) => {
    const holds = await holdBothSides(scene.client({ redisson: true }), { leaseMs: 50_000 });
    await fillMemory(scene.server, async () => (await scene.admin.exists('read', 'write')) === 0);
    const rival = scene.client({ redisson: true });
    for (const name of ['read', 'write']) expect(await rival.getLock(name).tryAcquire()).toBeNull();
    await expectKept(scene, holds);
  },
);
