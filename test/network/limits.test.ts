import { scenario } from '../support/scenario';
import { failureOf, operationsIn, range, untilWaiting } from '../support/steps';

scenario('a lease shorter than a retry is released without a false alarm', async (scene) => {
  const route = await scene.deployment.proxied();
  const lock = scene.client({ via: route }).getLock('a');
  // The release is slow, and nothing else is.
  const slowDown = () => route.setLatency(60);
  const visit = () => route.setLatency(0).then(() => lock.withLock(slowDown, { leaseMs: 45 }));
  for (const _ of range(3)) await visit().catch((error) => expect(error.code).toBe('LOCK_LOST'));
  expect(scene.warnings).toEqual([]);
});

scenario('a short unavailableMs leaves time to connect, and to connect again', async (scene) => {
  const route = await scene.deployment.proxied();
  await route.setLatency(15);
  const lock = scene.client({ via: route, unavailableMs: 40 }).getLock('a');
  expect(await lock.withLock(() => 'first')).toBe('first');
  const lost = route.loseNextReply((text) => operationsIn(text).includes('acquire'));
  expect(await lock.withLock(() => 'second')).toBe('second');
  await lost;
  expect(scene.warnings).toEqual([]);
});

scenario('a multi-lock of 500 names waits for a busy one in a few round trips', async (scene) => {
  const route = await scene.deployment.proxied();
  const names = range(500).map((i) => `n${1000 + i}`);
  const second = scene.client().getLock(names[1]);
  const blocker = await second.acquire();
  const multi = scene.client({ via: route }).getMultiLock(names);
  await multi.isLocked();
  let requests = 0;
  route.proxies[0].on('request', () => requests++);

  expect(await failureOf(multi.acquire({ waitMs: 100 }))).toMatchObject({
    code: 'LOCK_TIMEOUT',
    lockName: names[1],
  });
  const taken = multi.acquire();
  await untilWaiting(second, 1);
  await blocker.release();
  await (await taken).release();
  expect(requests).toBeLessThan(150);
});

scenario('a hold is lost when the machine was suspended for longer than its lease', async (scene) => {
  const worker = scene.worker();
  await worker.call('acquire', 'a');
  expect(await worker.call('lookAfterSuspension', 10_000)).toBe(false);
  expect(await worker.call('lookAfterSuspension', 31_000)).toBe(true);
  await expect(worker.call('release')).rejects.toMatchObject({ code: 'LOCK_LOST' });
  expect(await worker.call('visit', 'a')).toBeGreaterThan(0);
});
