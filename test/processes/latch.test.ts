import { until } from '../support';
import { scenario } from '../support/scenario';
import { failureOf } from '../support/steps';

const untilWaited = (latch) => until(async () => (await latch.inspect()).waitingClients > 0);
const FORGOTTEN = { code: 'LOCK_LOST', reason: 'gone' };

scenario('a waiter keeps its process alive until other processes have counted down', async (scene) => {
  const latch = scene.client().getCountDownLatch('a');
  await latch.trySetCount(2);
  const [waiter, ...workers] = [scene.worker(), scene.worker(), scene.worker()];
  const passed = waiter.call('waitForZero', 'a');
  await waiter.call('letGo');
  await untilWaited(latch);
  await Promise.all(workers.map((worker) => worker.call('countDown', 'a')));
  await passed;
  expect({ ...(await waiter.exited), stderr: waiter.stderr }).toEqual({ code: 0, signal: null, stderr: '' });
});

scenario('a change that no replica confirms is an error', async (scene) => {
  const latch = scene.client({ replicas: 1, unavailableMs: 100 }).getCountDownLatch('a');
  const unconfirmed = {
    code: 'LOCK_UNAVAILABLE',
    message: expect.stringContaining('0 of 1 required replicas'),
  };
  await expect(latch.trySetCount(1)).rejects.toMatchObject(unconfirmed);
  await expect(latch.countDown()).rejects.toMatchObject(unconfirmed);
});

for (const redisson of [false, true]) {
  describe(`with redisson: ${redisson}`, () => {
    const options = { redisson, prefix: 'lock:' };
    const setUp = async (scene) => {
      if (redisson) scene.dataKeys.push(/:marker$/);
      const route = await scene.deployment.proxied();
      const [latch, direct] = [route, undefined].map((via) =>
        scene.client({ via, ...options }).getCountDownLatch('a'),
      );
      return { route, latch, direct };
    };

    scenario('a change whose reply is lost is made once, and answered truly', async (scene) => {
      const { route, latch } = await setUp(scene);
      const losing = async (action, call) =>
        (await Promise.all([route.loseNextReply(`["${action}"]`), call()]))[1];
      expect(await losing('set', () => latch.trySetCount(3))).toBe(true);
      await losing('down', () => latch.countDown());
      expect(await latch.getCount()).toBe(2);
      expect(await losing('delete', () => latch.delete())).toBe(true);
    });

    scenario('a request that arrives late does nothing to the next count', async (scene) => {
      const { route, latch } = await setUp(scene);
      const [lateSet] = await Promise.all([route.holdNextRequest('["set"]'), latch.trySetCount(1)]);
      const [lateDown] = await Promise.all([route.holdNextRequest('["down"]'), latch.countDown()]);
      await lateSet.deliver();
      expect(await latch.trySetCount(2)).toBe(true);
      await lateDown.deliver();
      expect(await latch.getCount()).toBe(2);
      await latch.delete();
    });

    scenario('a waiter that hears no message still finds the zero before a new count', async (scene) => {
      const { route, latch, direct } = await setUp(scene);
      await direct.trySetCount(1);
      const passed = latch.wait();
      await untilWaited(direct);
      route.blackHole({ subscribersOnly: true });
      await direct.countDown();
      await direct.trySetCount(1);
      await passed;
      expect(await direct.delete()).toBe(true);
      await route.heal();
    });

    scenario('nobody passes because a restart has lost the latch', async (scene) => {
      const { latch, direct } = await setUp(scene);
      const withoutGrace = scene.client({ ...options, grace: false }).getCountDownLatch('a');
      await withoutGrace.trySetCount(1);
      const failure = failureOf(latch.wait());
      await untilWaited(direct);
      await scene.server.restart();
      expect(await failure).toMatchObject(FORGOTTEN);
      await expect(scene.client(options).getCountDownLatch('a').wait()).rejects.toMatchObject(FORGOTTEN);
      await expect(withoutGrace.wait()).rejects.toMatchObject(FORGOTTEN);
      await expect(withoutGrace.getCount()).rejects.toMatchObject(FORGOTTEN);
      expect(await withoutGrace.trySetCount(1)).toBe(true);
      await direct.countDown();
      await withoutGrace.wait();
    });

    scenario('a snapshot of an earlier zero does not pass for the end of this count', async (scene) => {
      const { latch } = await setUp(scene);
      await latch.trySetCount(1);
      await latch.countDown();
      await scene.admin.save();
      await latch.trySetCount(1);
      await scene.server.kill();
      await scene.server.start({ keepData: true });
      await expect(latch.wait()).rejects.toMatchObject(FORGOTTEN);
    });

    scenario('a latch lives through a restart that keeps the data', async (scene) => {
      const { latch, direct } = await setUp(scene);
      await latch.trySetCount(1);
      await scene.server.restart({ keepData: true });
      await direct.countDown();
      await latch.wait();
    });

    scenario('a waiter does not pass because the database was flushed', async (scene) => {
      const { latch, direct } = await setUp(scene);
      await direct.trySetCount(1);
      const failure = failureOf(latch.wait());
      await untilWaited(direct);
      await scene.admin.flushall();
      expect(await failure).toMatchObject(FORGOTTEN);
    });

    scenario('other data, and a server that may evict a latch, are refused', async (scene) => {
      const { latch } = await setUp(scene);
      await scene.admin.set('lock:a', 'data');
      for (const call of [() => latch.trySetCount(1), () => latch.countDown(), () => latch.delete()])
        await expect(call()).rejects.toThrow('"lock:a", which holds other data');
      expect(await scene.admin.getdel('lock:a')).toBe('data');
      await scene.admin.config('SET', 'maxmemory', '100mb');
      await scene.admin.config('SET', 'maxmemory-policy', 'allkeys-lru');
      await expect(scene.client(options).getCountDownLatch('a').wait()).rejects.toThrow('allkeys-lru');
    });
  });
}
