import { scenario } from '../support/scenario';
import {
  aborted,
  expectToRideOut,
  failureOf,
  lineUp,
  outlastLease,
  untilSeenListening,
  untilWaiting,
} from '../support/steps';

for (const fault of ['blackHole', 'refuse']) {
  scenario(`${fault}: a hold survives an outage shorter than its lease`, async (scene) => {
    const route = await scene.deployment.proxied();
    const hold = await scene.client({ via: route, watchdogMs: 6000 }).getFairLock('a').acquire();
    const { entries, served } = await lineUp([scene.client().getFairLock('a')]);

    await route[fault]();
    await outlastLease(scene.admin, 2500);
    await route.heal();
    await outlastLease(scene.admin, 4000);

    expect(hold.signal.aborted).toBe(false);
    expect(entries).toEqual([]);
    await hold.release();
    await served;
  });

  scenario(`${fault}: a cut-off holder's signal aborts before anyone else enters`, async (scene) => {
    const route = await scene.deployment.proxied();
    const hold = await scene.client({ via: route, watchdogMs: 2000 }).getFairLock('a').acquire();
    const lock = scene.client().getFairLock('a');
    const toldFirst = lock.withLock(() => hold.signal.aborted);
    await untilWaiting(lock, 1);

    await route[fault]();
    expect(await toldFirst).toBe(true);
    expect(hold.signal.reason).toMatchObject({ code: 'LOCK_LOST', reason: 'expired' });
    await expect(hold.release()).rejects.toBe(hold.signal.reason);
    await route.heal();
  });
}

scenario('holders and waiters ride out dropped connections', async (scene) => {
  const route = await scene.deployment.proxied();
  await expectToRideOut(scene, () => route.cut(), { via: route });
});

scenario('a waiter that was passed over while cut off gets its place back', async (scene) => {
  const route = await scene.deployment.proxied();
  const lock = scene.client().getFairLock('a');
  const hold = await lock.acquire();
  const cutOff = scene.client({ via: route }).getFairLock('a');
  const first = [1, 2].map(() => cutOff.withLock(({ token }) => token));
  await untilWaiting(lock, 2);
  const second = scene.client().getFairLock('a').acquire();
  await untilWaiting(lock, 3);
  const third = scene
    .client()
    .getFairLock('a')
    .withLock(({ token }) => token);
  await untilWaiting(lock, 4);

  await route.refuse();
  await hold.release();
  const overtaker = await second;
  await route.heal();
  await untilWaiting(lock, 3);
  await overtaker.release();

  const tokens = await Promise.all([...first, third]);
  expect(tokens).toEqual(tokens.toSorted((a, b) => a - b));
});

scenario('after an outage for all, a waiter that is slower to reconnect keeps its turn', async (scene) => {
  const [fast, slow] = [await scene.deployment.proxied(), await scene.deployment.proxied()];
  const lock = scene.client({ via: fast }).getFairLock('a');
  const hold = await lock.acquire();
  const { served } = await lineUp([scene.client({ via: slow }).getFairLock('a'), lock]);
  await untilSeenListening(scene.admin, 2);

  await Promise.all([fast.cut(), slow.refuse()]);
  await hold.release();
  await slow.heal();
  expect(await served).toEqual([0, 1]);
});

scenario('a release that cannot reach Redis warns, and is made good later', async (scene) => {
  const route = await scene.deployment.proxied();
  const lock = scene.client({ via: route, unavailableMs: 1500, watchdogMs: 600_000 }).getFairLock('a');
  expect(await lock.withLock(() => route.refuse().then(() => 'done'))).toBe('done');
  expect(scene.warningCodes).toEqual(['RELEASE_FAILED']);

  const { served } = await lineUp([scene.client().getFairLock('a')]);
  await route.heal();
  await served;
});

scenario(
  'a busy lock, a server that is down and a wrong client give three different errors',
  async (scene) => {
    const route = await scene.deployment.proxied();
    await route.refuse();
    const hold = await scene.client({ label: 'checkout' }).getLock('a').acquire();

    expect(await failureOf(scene.client().getLock('a').acquire({ waitMs: 0 }))).toMatchObject({
      code: 'LOCK_TIMEOUT',
      message: expect.stringMatching(`held by pid ${process.pid} on .*checkout`),
    });
    const unreachable = scene.client({ via: route, unavailableMs: 1000 }).getLock('a');
    const calls = [unreachable.acquire(), unreachable.tryAcquire(), unreachable.isLocked()];
    for (const error of await Promise.all(calls.map(failureOf))) {
      expect(error).toMatchObject({
        code: 'LOCK_UNAVAILABLE',
        message: expect.stringMatching(/^Lock "a" is unavailable: Redis cannot be reached .*ECONNREFUSED/),
        cause: { code: 'ECONNREFUSED' },
      });
    }
    expect(() => scene.client({ redis: { get() {}, set() {} } })).toThrow(
      /must be an ioredis Redis or Cluster/,
    );
    await hold.release();
  },
);

scenario('a server that does not answer is unavailable, and works once it does', async (scene) => {
  const lock = scene.client({ unavailableMs: 1500 }).getLock('a');
  await lock.withLock(() => {});
  scene.server.freeze();
  expect(await failureOf(lock.tryAcquire())).toMatchObject({
    code: 'LOCK_UNAVAILABLE',
    message: expect.stringContaining('no answer'),
  });
  scene.server.thaw();
  // Redis now runs the abandoned request, which must not keep the lock for its whole lease.
  expect(await lock.withLock(() => 'entered', { waitMs: 10_000 })).toBe('entered');
});

scenario('a forced unlock that a holder could not hear of shows when it is back', async (scene) => {
  const route = await scene.deployment.proxied();
  const hold = await scene.client({ via: route }).getLock('a').acquire({ leaseMs: 600_000 });
  await route.refuse();
  await scene.client().getLock('a').forceUnlock();
  await route.heal();
  expect(await aborted(hold.signal)).toMatchObject({ code: 'LOCK_LOST', reason: 'gone' });
});
