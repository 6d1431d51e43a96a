import { until } from '../support';
import { scenario } from '../support/scenario';
import { lineUp, untilWaiting } from '../support/steps';

const watchdogMs = 2000;

scenario('a body that blocks for over 5 s right after a hand-over loses nothing', async (scene) => {
  const lock = scene.client().getFairLock('a');
  const hold = await lock.acquire();
  const blocking = scene.worker().call('block', 'a', 6000);
  await untilWaiting(lock, 1);
  const next = scene
    .client()
    .getFairLock('a')
    .withLock(() => Date.now());
  await untilWaiting(lock, 2);

  await hold.release();
  const { aborted, leftAt } = await blocking;
  expect(aborted).toBe(false);
  expect(await next).toBeGreaterThanOrEqual(leftAt);
});

scenario('a holder frozen past its lease learns of the loss, and spares its successor', async (scene) => {
  const worker = scene.worker({ watchdogMs });
  const staleToken = await worker.call('acquire', 'a');
  worker.freeze();
  const hold = await scene.client().getFairLock('a').acquire();
  worker.thaw();

  expect(await worker.next()).toEqual({ lost: 'expired' });
  await expect(worker.call('release')).rejects.toMatchObject({ code: 'LOCK_LOST' });
  expect(hold.token).toBeGreaterThan(staleToken);
  await hold.release();
});

scenario('a dead reader stops counting although another keeps renewing', async (scene) => {
  const worker = scene.worker({ watchdogMs });
  await worker.call('acquire', 'a', 'read');
  const { readLock } = scene.client({ watchdogMs }).getReadWriteLock('a');
  const read = await readLock.acquire();
  const { entries, served } = await lineUp([scene.client().getReadWriteLock('a').writeLock]);
  await worker.kill();

  await until(async () => (await readLock.inspect()).holders.length === 1);
  expect((await readLock.inspect()).holders).toMatchObject([{ pid: process.pid, mode: 'shared' }]);
  expect(entries).toEqual([]);
  await read.release();
  await served;
});

scenario('the permits of a dead holder return while another keeps its own', async (scene) => {
  const worker = scene.worker({ watchdogMs });
  await worker.call('acquire', 'a', 'semaphore', { permits: 2 });
  const semaphore = scene.client({ watchdogMs }).getSemaphore('a', 3);
  const kept = await semaphore.acquire();
  const next = scene.client().getSemaphore('a', 3).acquire({ permits: 2 });
  await untilWaiting(semaphore, 1);
  await worker.kill();

  const returned = await next;
  expect(await semaphore.availablePermits()).toBe(0);
  await Promise.all([kept.release(), returned.release()]);
  expect(await semaphore.availablePermits()).toBe(3);
});

scenario('a crash inside once frees the name after one lease, not after keepMs', async (scene) => {
  const locks = scene.client();
  const run = () => locks.once('job', () => 'done', { keepMs: 1 });
  const worker = scene.worker({ watchdogMs });
  void worker.call('hangInOnce', 'job');
  await worker.next(({ holds }) => holds);
  expect(await run()).toEqual({ ran: false });
  await worker.kill();

  expect(await scene.admin.pttl('lock:job')).toBeLessThanOrEqual(watchdogMs);
  await until(async () => (await run()).ran);
});
