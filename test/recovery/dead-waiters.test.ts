import { scenario } from '../support/scenario';
import { lineUp, range, untilSeenListening, untilSubscribed, untilWaiting } from '../support/steps';

/** Queues the clients of three other processes. */
async function queueCrowd(scene, lock, count) {
  const workers = range(3).map(() => scene.worker());
  await Promise.all(workers.map((worker) => worker.call('queueClients', lock.name, count / 3)));
  await untilWaiting(lock, count);
  return workers;
}

/** Queues a caller, and gives the function that releases the hold and times that caller's entry. */
async function queueNext(scene, hold) {
  const lock = scene.client().getFairLock('a');
  const { served } = await lineUp([lock]);
  return async () => {
    const releasedAt = performance.now();
    await hold.release();
    await served;
    return performance.now() - releasedAt;
  };
}

scenario('15 frozen waiters delay the next by under 6.5 s in all', async (scene) => {
  const lock = scene.client().getFairLock('a');
  const hold = await lock.acquire();
  const workers = await queueCrowd(scene, lock, 15);
  const handOver = await queueNext(scene, hold);
  for (const worker of workers) worker.freeze();
  expect(await handOver()).toBeLessThan(6500);
});

scenario('a frozen waiter that was passed over gets its place back', async (scene) => {
  const lock = scene.client().getFairLock('a');
  const hold = await lock.acquire();
  const worker = scene.worker();
  const visit = worker.call('visit', 'a');
  await untilWaiting(lock, 1);
  const second = scene.client().getFairLock('a').acquire();
  await untilWaiting(lock, 2);
  const third = scene
    .client()
    .getFairLock('a')
    .withLock(({ token }) => token);
  await untilWaiting(lock, 3);

  worker.freeze();
  await hold.release();
  const overtaker = await second;
  worker.thaw();
  await untilWaiting(lock, 2);
  await overtaker.release();
  expect(await visit).toBeGreaterThan(overtaker.token);
  expect(await third).toBeGreaterThan(await visit);
});

scenario('15 killed waiters delay the next by under 300 ms', async (scene) => {
  const lock = scene.client().getFairLock('a');
  const hold = await lock.acquire();
  const workers = await queueCrowd(scene, lock, 15);
  const handOver = await queueNext(scene, hold);
  await untilSeenListening(scene.admin, 16);
  await Promise.all(workers.map((worker) => worker.kill()));
  await untilSubscribed(scene.admin, 2);
  expect(await handOver()).toBeLessThan(300);
});

scenario('when a holder and 9 waiters are killed, a newcomer enters after one lease', async (scene) => {
  const lock = scene.client().getFairLock('a');
  const holder = scene.worker({ watchdogMs: 3000 });
  await holder.call('acquire', 'a');
  const workers = await queueCrowd(scene, lock, 9);
  await untilSeenListening(scene.admin, 9);
  await Promise.all([holder, ...workers].map((worker) => worker.kill()));

  const startedAt = performance.now();
  const leaseLeftMs = await lock.remainingLeaseMs();
  const waitedMs = await lock.withLock(() => performance.now() - startedAt);
  expect(waitedMs).toBeGreaterThanOrEqual(leaseLeftMs);
  expect(waitedMs).toBeLessThan(3000 + 1500);
});

scenario('tries that timed out add nothing to the stall behind a dead head', async (scene) => {
  const lock = scene.client().getFairLock('a');
  const hold = await lock.acquire();
  const churner = scene.client().getFairLock('a');
  for (const _ of range(5)) {
    const tries = await Promise.all(range(100).map(() => churner.tryAcquire({ waitMs: 20 })));
    expect(new Set(tries)).toEqual(new Set([null]));
  }
  const head = scene.worker();
  void head.call('visit', 'a');
  await untilWaiting(lock, 1);
  const handOver = await queueNext(scene, hold);
  expect(await scene.admin.zcard('lock:~baton:a:queue')).toBe(2);
  await head.kill();
  expect(await handOver()).toBeLessThan(6500);
});
