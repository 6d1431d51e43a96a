import { once } from 'node:events';
import { scenario } from '../support/scenario';
import { expectBeforeFirstHeartbeat, lineUp, operationsIn, untilWaiting } from '../support/steps';

const operation = (name) => (text) => operationsIn(text).includes(name);

/** A client behind a proxy, and one that is connected directly. */
async function setUp(scene, options) {
  const route = await scene.deployment.proxied();
  const locks = scene.client({ via: route, ...options });
  const losses = [];
  locks.on('lost', ({ error }) => losses.push(error));
  const counts = () => scene.admin.hvals('lock:a');
  return {
    route,
    locks,
    losses,
    counts,
    lock: locks.getFairLock('a'),
    rival: scene.client().getFairLock('a'),
  };
}

describe('a lost reply', () => {
  scenario('to an acquire gives one hold, counted once', async (scene) => {
    const { route, lock, counts } = await setUp(scene);
    const lost = route.loseNextReply(operation('acquire'));
    expect(await lock.tryWithLock(counts)).toEqual({ acquired: true, value: ['1'] });
    await lost;
    expect(await lock.isLocked()).toBe(false);
  });

  scenario('to an acquire takes its permits once', async (scene) => {
    const { route, locks } = await setUp(scene);
    const semaphore = locks.getSemaphore('a', 5);
    const lost = route.loseNextReply(operation('acquire'));
    expect(await semaphore.withLock(() => semaphore.availablePermits(), { permits: 2 })).toBe(3);
    await lost;
  });

  scenario('to joining the queue gives one place', async (scene) => {
    const { route, locks, lock, rival } = await setUp(scene);
    const hold = await rival.acquire();
    const lost = route.loseNextReply(operation('acquire'));
    const visit = lock.withLock(() => 'entered');
    await Promise.all([lost, once(locks, 'waiting')]);
    expect((await rival.inspect()).waiters).toHaveLength(1);
    await hold.release();
    expect(await visit).toBe('entered');
  });

  scenario('to a re-entry, or to leaving one, keeps the count right', async (scene) => {
    const { route, lock, counts } = await setUp(scene);
    await lock.withLock(async () => {
      const lost = [route.loseNextReply(operation('renew'))];
      await lock.withLock(async () => {
        await lost[0];
        expect(await counts()).toEqual(['2']);
        lost.push(route.loseNextReply(operation('renew')));
      });
      await Promise.all(lost);
      expect(await counts()).toEqual(['1']);
    });
  });

  scenario('to a release is no loss, and the repeat spares the next holder', async (scene) => {
    const { route, lock, rival, losses } = await setUp(scene);
    const hold = await lock.acquire();
    const next = rival.acquire();
    await untilWaiting(rival, 1);
    const lost = route.loseNextReply(operation('release'));
    await Promise.all([hold.release(), lost]);

    const { token, release } = await next;
    expect((await rival.inspect()).holders).toMatchObject([{ token }]);
    expect(losses).toEqual([]);
    await release();
  });

  scenario('that carried a grant to the same client is made up for at once', (scene) =>
    expectBeforeFirstHeartbeat(async () => {
      const { route, lock } = await setUp(scene);
      const hold = await lock.acquire();
      const { served } = await lineUp([lock, lock]);
      const lost = route.loseNextReply(operation('release'));
      await Promise.all([hold.release(), lost]);
      expect(await served).toEqual([0, 1]);
    }),
  );
});

describe('a late duplicate', () => {
  scenario('of an acquire does not keep the lock for nobody', async (scene) => {
    const { route, lock, rival } = await setUp(scene, { watchdogMs: 600_000 });
    const held = route.holdNextRequest(operation('acquire'));
    await lock.withLock(() => {});
    await (await held).deliver();
    expect(await rival.withLock(() => 'entered', { waitMs: 10_000 })).toBe('entered');
  });

  scenario('of a release spares a later hold of the same client', async (scene) => {
    const { route, lock, counts } = await setUp(scene);
    const held = route.holdNextRequest(operation('release'));
    await lock.withLock(() => {});
    await lock.withLock(async () => {
      await (await held).deliver();
      expect(await counts()).toEqual(['1']);
    });
  });

  scenario('of a renewal does not bring back a released hold', async (scene) => {
    const { route, lock } = await setUp(scene);
    const held = route.holdNextRequest(operation('renew'));
    await lock.withLock(({ extend }) => extend(60_000));
    await (await held).deliver();
    expect(await scene.admin.exists('lock:a')).toBe(0);
  });

  scenario('of a renewal does not shorten a lease', async (scene) => {
    const { route, lock } = await setUp(scene);
    await lock.withLock(async ({ extend }) => {
      const held = route.holdNextRequest(operation('renew'));
      await extend(40_000);
      await extend(600_000);
      await (await held).deliver();
      expect(await scene.admin.pttl('lock:a')).toBeGreaterThan(500_000);
    });
  });

  scenario('of a forced unlock spares the next holder', async (scene) => {
    const { route, lock, rival, counts } = await setUp(scene);
    await rival.acquire();
    const held = route.holdNextRequest(operation('force_release'));
    expect(await lock.forceUnlock()).toBe(true);
    await rival.withLock(async () => {
      await (await held).deliver();
      expect(await counts()).toEqual(['1']);
    });
  });
});

describe('a release while a renewal is in flight', () => {
  scenario('is no loss when the reply comes afterwards', async (scene) => {
    const { route, lock, losses } = await setUp(scene, { watchdogMs: 4000 });
    const hold = await lock.acquire();
    await route.setLatency(50);
    const [proxy] = route.proxies;
    while (!operation('renew')((await once(proxy, 'request'))[0]));
    await hold.release();
    expect(await lock.isLocked()).toBe(false);
    expect([hold.signal.aborted, losses]).toEqual([false, []]);
  });

  scenario('is no loss when the release overtakes it', async (scene) => {
    const { route, lock, losses } = await setUp(scene, { watchdogMs: 4000 });
    const hold = await lock.acquire();
    const renewal = await route.holdNextRequest(operation('renew'));
    await hold.release();
    await renewal.deliver();
    expect(await lock.isLocked()).toBe(false);
    expect([hold.signal.aborted, losses]).toEqual([false, []]);
  });
});
