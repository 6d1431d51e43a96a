// What a holder writes back during a grace, when other things happen around it.
import { until } from '../support';
import { scenario } from '../support/scenario';
import { untilWaiting } from '../support/steps';
import { BRIEF, NAME, untilGranting } from './steps';

scenario('a hold that is released while its renewal is under way is not written back', async (scene) => {
  const locks = scene.client();
  const lock = locks.getLock(NAME);
  const hold = await lock.acquire();
  await scene.server.kill();
  // Both go out on the new connection, before either is answered.
  const released = new Promise((resolve) => locks.once('recovery', () => setImmediate(resolve))).then(() =>
    Promise.allSettled([hold.extend(30_000), hold.release()]),
  );
  await scene.server.start();
  expect((await released)[1].status).toBe('fulfilled');
  expect(await lock.isLocked()).toBe(false);
});

scenario('a holder that old data still shows in the queue is not granted a second time', async (scene) => {
  const earlier = await scene.client(BRIEF).getSemaphore(NAME, 2).acquire({ permits: 2 });
  const locks = scene.client(BRIEF);
  const semaphore = locks.getSemaphore(NAME, 2);
  const first = semaphore.acquire();
  // It keeps its client's tickets alive through the grace.
  const second = semaphore.withLock(() => {}, { permits: 2 });
  await untilWaiting(semaphore, 2);
  await scene.admin.save();
  await earlier.release();
  const hold = await first;

  await scene.server.kill();
  await scene.server.start({ keepData: true });
  await untilGranting(locks);
  const isSettled = ({ holders, waiters }) => waiters.length === 1 && holders[0].token >= hold.token;
  await until(async () => isSettled(await semaphore.inspect()), { timeoutMs: 15_000 });
  expect((await semaphore.inspect()).holders).toMatchObject([{ token: hold.token }]);
  await hold.release();
  await second;
});
