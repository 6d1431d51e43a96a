import { startSingle } from '../support';
import { scenario, scenariosOn } from '../support/scenario';
import { aborted, expectToRideOut, failureOf, lineUp, outlastLease, untilWaiting } from '../support/steps';

const tokenOf = (lock) => lock.withLock(({ token }) => token);

scenario('tokens rise after expiry, FLUSHALL and a restart', async (scene) => {
  const lock = scene.client().getLock('a');
  const tokens = [(await lock.acquire({ leaseMs: 500 })).token, await tokenOf(lock)];
  await scene.admin.flushall();
  tokens.push(await tokenOf(lock));
  await scene.server.restart();
  tokens.push(await tokenOf(lock));
  expect(tokens).toEqual([...new Set(tokens)].sort((a, b) => a - b));
});

scenario("tokens rise when the server's clock is behind the counter", async (scene) => {
  const lock = scene.client().getLock('a');
  const inAnHour = (await tokenOf(lock)) + 3_600_000_000;
  await scene.admin.set('lock:~baton:token', inAnHour);
  expect([await tokenOf(lock), await tokenOf(lock)]).toEqual([inAnHour + 1, inAnHour + 2]);
});

scenario(
  'without a grace, a restart that loses the data is told to the holder, and the waiters are served',
  async (scene) => {
    const hold = await scene.client({ watchdogMs: 600_000, grace: false }).getFairLock('a').acquire();
    const lock = scene.client({ grace: false }).getFairLock('a');
    const { served } = await lineUp([lock, lock, lock]);
    await scene.server.restart();
    expect(await aborted(hold.signal)).toMatchObject({ code: 'LOCK_LOST', reason: 'gone' });
    expect(await served).toEqual([0, 1, 2]);
  },
);

scenario('a hold taken after a restart is renewed', async (scene) => {
  const lock = scene.client({ watchdogMs: 2500, grace: false }).getLock('a');
  const lost = await lock.acquire();
  await scene.server.restart();
  await aborted(lost.signal);
  await lock.withLock(async () => {
    await outlastLease(scene.admin, 3000);
    expect(await scene.admin.hvals('lock:a')).toEqual(['1']);
  });
});

scenario('holders and waiters ride out a restart that keeps the data', (scene) =>
  expectToRideOut(scene, () => scene.server.restart({ keepData: true })),
);

scenario('holders and waiters ride out paused writes', (scene) =>
  expectToRideOut(scene, () => scene.admin.client('PAUSE', 4000, 'WRITE')),
);

scenario('while writes are paused a call fails as unavailable, and leaves nothing', async (scene) => {
  const lock = scene.client({ unavailableMs: 1500, watchdogMs: 600_000 }).getLock('a');
  await tokenOf(lock);
  await scene.admin.client('PAUSE', 60_000, 'WRITE');
  expect(await failureOf(lock.tryAcquire())).toMatchObject({ code: 'LOCK_UNAVAILABLE' });
  await scene.admin.client('UNPAUSE');
  await tokenOf(lock);
});

scenario('waiters put their places back after FLUSHALL', async (scene) => {
  const holder = scene.client().getFairLock('a');
  await holder.acquire();
  const [one, other] = [scene.client().getFairLock('a'), scene.client().getFairLock('a')];
  const { served } = await lineUp([one, other, other, one]);
  const held = await scene.admin.dumpBuffer('lock:a');
  await scene.admin.multi().flushall().restore('lock:a', 30_000, held).exec();
  await untilWaiting(holder, 4);
  await holder.forceUnlock();
  expect(await served).toEqual([0, 1, 2, 3]);
});

scenariosOn(() => startSingle({ password: 'right-secret' }))(
  'a wrong or missing password fails without waiting, and is not shown',
  async (scene) => {
    for (const password of ['wrong-secret', undefined]) {
      const lock = scene
        .client({ ioredis: { password, lazyConnect: true }, unavailableMs: 600_000 })
        .getLock('a');
      const error = await failureOf(lock.acquire());
      expect(error.code).toBe('LOCK_UNAVAILABLE');
      expect(error.message).toMatch(/(WRONGPASS|NOAUTH).*Check the user name and password/);
      expect(error.message).not.toContain('secret');
    }
    await tokenOf(scene.client({ redis: scene.server.url }).getLock('a'));
  },
);
