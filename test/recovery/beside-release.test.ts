// The last release knows of no grace and no eviction, and must still exclude this code and be excluded by it.
import { installRelease, startChild, startSingle, until } from '../support';
import { scenario, scenariosOn } from '../support/scenario';
import { aborted, untilWaiting } from '../support/steps';
import { BRIEF, untilGranting } from './steps';

// The first run builds the release.
beforeAll(() => void installRelease(), 300_000);

/** Runs `body` with a process of the release, whose lock is `a`. */
const withRelease = (body) => async (scene) => {
  const child = startChild(require.resolve('../upgrade/program.js'), {
    args: [JSON.stringify({ library: installRelease(), description: scene.deployment.description })],
  });
  try {
    await child.call('open', 'lock:', 'released');
    await body(scene, (method, ...args) => child.call(method, 'lock:', ...args));
  } finally {
    await child.kill();
  }
};

scenario(
  'a hold that was written back after a restart excludes the release, and is handed over to it',
  withRelease(async (scene, released) => {
    const lock = scene.client(BRIEF).getFairLock('a');
    const hold = await lock.acquire();
    await scene.server.restart();
    await until(async () => hold.signal.aborted || (await lock.isLocked()));
    expect(await released('isBusy', 'fair')).toBe(true);
    const next = released('acquire', 'fair');
    await untilWaiting(lock, 1);
    await hold.release();
    expect((await next).token).toBeGreaterThan(hold.token);
    await released('release', await next);
  }),
);

scenario(
  'a hold that the release takes first after a restart stays, and the earlier holder is told',
  withRelease(async (scene, released) => {
    const via = await scene.deployment.proxied();
    const locks = scene.client({ via });
    const hold = await locks.getFairLock('a').acquire();
    await via.refuse();
    await scene.server.restart();
    const theirs = await released('acquire', 'fair');
    await via.heal();
    expect(await aborted(hold.signal)).toMatchObject({ reason: 'gone' });
    await untilGranting(locks);
    expect(await locks.getFairLock('a').tryAcquire()).toBeNull();
    await released('release', theirs);
  }),
);

scenariosOn(() => startSingle({ args: ['--maxmemory', '100mb', '--maxmemory-policy', 'volatile-lru'] }))(
  'on a server that may evict, both versions exclude each other and hand over',
  withRelease(async (scene, released) => {
    const lock = scene.client().getFairLock('a');
    const theirs = await released('acquire', 'fair');
    expect(await lock.tryAcquire()).toBeNull();
    const waiting = lock.acquire();
    await untilWaiting(lock, 1);
    await released('release', theirs);
    const ours = await waiting;
    expect(await released('isBusy', 'fair')).toBe(true);

    // The release frees the lock without knowing what else this code has stored about it.
    expect(await released('forceUnlock', 'fair')).toBe(true);
    expect(await aborted(ours.signal)).toMatchObject({ reason: 'forced' });
    await lock.withLock(() => {}, { waitMs: 5000 });
  }),
);
