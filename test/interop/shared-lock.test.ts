import { LockLostError, LockTimeoutError } from 'redis-baton';
import { until } from '../support';
import { expectFullSharing, expectJavaToWakeNode } from './hand-overs';
import { channelOf, Setting, TOPOLOGIES } from './setting';

describe.each(TOPOLOGIES)('a lock shared with RLock (%s)', (topology) => {
  const setting = new Setting(topology);
  const handOver = (name: string, locks = setting.locks, key = name) =>
    expectFullSharing(setting, setting.java.lock(key), locks.getLock(name), key);

  // In Cluster, Redisson itself cannot release a lock whose braces make no hash tag.
  const oddBraces = topology === 'single' ? ['a{b', 'a}b', 'a{}b'] : [];
  test.each(['goods:001', '{goods}', 'order:{42}:pay', '{a}{b}', '库存 "1"', ...oddBraces])(
    'passes back and forth by message under the name %s',
    (name) => handOver(name),
  );

  test("goes by keyPrefix, prefix and name together on Java's side", async () => {
    const keyPrefix = { keyPrefix: 'app:' };
    await handOver('goods', setting.open({ prefix: 'lock:' }, keyPrefix, keyPrefix), 'app:lock:goods');
  });

  test('wakes the waiters of two locks that have the same channel', async () => {
    const other = setting.java.lock('twin');
    await other.lock();
    const waiting = setting.locks.getLock('twin').withLock(() => {});
    await setting.untilNodeWaits('twin');
    await handOver('{twin}');
    await other.unlock();
    await waiting;
  });

  test('lets Java in before the Node queue is through, and keeps the order of that queue', async () => {
    const lock = setting.locks.getFairLock('order');
    const hold = await lock.acquire();
    const entered: number[] = [];
    const arrivals = [...Array(20).keys()];
    const waiters = arrivals.map((index) => lock.withLock(() => void entered.push(index)));
    await setting.untilNodeWaits('order', arrivals.length);
    const java = setting.java.lock('order');
    const javaEnters = java.lock();
    await setting.untilJavaWaits('order');
    await hold.release();
    await javaEnters;
    expect(entered.length).toBeLessThan(arrivals.length);
    await java.unlock();
    await Promise.all(waiters);
    expect(entered).toEqual(arrivals);
  });

  test('goes on to the Node waiters when the Java waiter is frozen', async () => {
    const lock = setting.locks.getFairLock('frozen');
    const hold = await lock.acquire();
    const java = setting.java.lock('frozen');
    const javaEnters = java.lock();
    await setting.untilJavaWaits('frozen');
    const waiters = Promise.all([0, 1, 2].map((index) => lock.withLock(() => index)));
    await setting.untilNodeWaits('frozen', 3);
    await setting.java.freeze();
    try {
      await hold.release();
      expect(await waiters).toEqual([0, 1, 2]);
    } finally {
      setting.java.thaw();
    }
    await javaEnters;
    await java.unlock();
  });

  test('stays with Java until its last re-entry has ended', async () => {
    const java = setting.java.lock('nested');
    const lock = setting.locks.getLock('nested');
    await java.lock();
    await java.lock();
    const entering = lock.acquire();
    await setting.untilNodeWaits('nested');
    await java.unlock();
    expect((await lock.inspect()).holders).toMatchObject([{ id: await java.owner(), count: 1 }]);
    await java.unlock();
    await (await entering).release();
  });

  test('stays with Node until its last re-entry has ended', async () => {
    const java = setting.java.lock('nested');
    const lock = setting.locks.getLock('nested');
    await lock.withLock(async () => {
      await lock.withLock(async () => expect(await java.tryLock()).toBe(false));
      expect(await java.isLocked()).toBe(true);
      await expect(java.unlock()).rejects.toThrow('IllegalMonitorStateException');
    });
    expect(await java.isLocked()).toBe(false);
  });

  test("follows when the other side's fixed lease runs out", async () => {
    const java = setting.java.lock('leased');
    await java.lock(300);
    const hold = await setting.locks.getLock('leased').acquire({ leaseMs: 500 });
    await java.lock();
    expect(hold.signal.aborted).toBe(true);
    await java.unlock();
  });

  test('shows a Java holder in inspect(), list() and a timeout error', async () => {
    const java = setting.java.lock('seen');
    const lock = setting.locks.getLock('seen');
    await java.lock(20_000);
    await java.lock(20_000);
    const id = await java.owner();
    const holder = { id, mode: 'exclusive', count: 2, host: null, pid: null, token: null, ageMs: null };
    expect(await lock.inspect()).toMatchObject({ holders: [holder], waiters: [] });
    const listed = [];
    for await (const state of setting.locks.list('se*')) listed.push(state);
    expect(listed).toMatchObject([{ name: 'seen', holders: [holder] }]);
    expect(await lock.isLocked()).toBe(true);
    expect(await lock.remainingLeaseMs()).toBeGreaterThan(0);
    expect(await lock.remainingLeaseMs()).toBeLessThanOrEqual(20_000);

    const timedOut = lock.acquire({ waitMs: 50 });
    await expect(timedOut).rejects.toThrow(LockTimeoutError);
    await expect(timedOut).rejects.toThrow(`Redisson owner ${id}`);
    await java.unlock();
    await java.unlock();
  });

  test("forceUnlock in Node evicts a Java holder and wakes Java's waiter", async () => {
    const [holder, waiter] = [setting.java.lock('forced'), setting.java.lock('forced')];
    await holder.lock();
    const entering = waiter.lock();
    await until(() => waiter.isAsleep());
    expect(await setting.locks.getLock('forced').forceUnlock()).toBe(true);
    await entering;
    await expect(holder.unlock()).rejects.toThrow('IllegalMonitorStateException');
    await waiter.unlock();
  });

  test('forceUnlock in Java evicts a Node holder, which learns of it at its next renewal', async () => {
    const hold = await setting.open({ watchdogMs: 6000 }).getLock('forced').acquire();
    const entering = setting.locks.getLock('forced').acquire();
    await setting.untilNodeWaits('forced');
    expect(await setting.java.lock('forced').forceUnlock()).toBe(true);
    const next = await entering;
    await until(() => hold.signal.aborted);
    await expect(hold.release()).rejects.toThrow(LockLostError);
    expect(next.token).toBeGreaterThan(hold.token);
    await next.release();
  });

  test('drops the channels of a lock that it no longer waits for, and still hears the others', async () => {
    const [busy, done] = [setting.java.lock('{same}:busy'), setting.java.lock('{same}:done')];
    await Promise.all([busy.lock(), done.lock()]);
    const waiting = setting.locks.getLock('{same}:busy').withLock(() => {});
    expect(await setting.locks.getLock('{same}:done').tryAcquire({ waitMs: 200 })).toBeNull();
    await until(async () => (await setting.channels()).includes(channelOf('{same}:done')));
    await until(async () => !(await setting.channels()).join().includes('{same}:done'));
    await Promise.all([busy.unlock(), done.unlock()]);
    await waiting;
    await handOver('{same}:busy');
  });

  test('passes by message again after the subscribers were cut off', async () => {
    await handOver('cut');
    for (const { admin } of setting.deployment.servers) {
      const ours = /^id=(\d+) .* name=redis-baton /gm;
      for (const [, id] of (await admin.client('LIST', 'TYPE', 'pubsub')).matchAll(ours)) {
        await admin.client('KILL', 'ID', id);
      }
    }
    await handOver('cut');
  });

  if (topology === 'cluster') {
    test.each(['a{b', 'a}b', 'a{}b'])(
      'keeps %s, which Java cannot use, as a lock among Node clients',
      async (name) => {
        const hold = await setting.locks.getReadWriteLock(name).readLock.acquire();
        const entering = setting
          .open()
          .getFairLock(name)
          .withLock(() => 'entered');
        await setting.untilNodeWaits(name);
        await hold.release();
        expect(await entering).toBe('entered');
      },
    );

    test('meets Java on sharded channels where the server has them, and else on classic ones', async () => {
      const hold = await setting.locks.getLock('kind').acquire();
      const java = setting.java.lock('kind');
      const entering = java.lock();
      await setting.untilJavaWaits('kind');
      expect(await setting.javaSubscriptions('kind', 'NUMSUB')).toBe(
        (await setting.hasShardedChannels()) ? 0 : 1,
      );
      await hold.release();
      await entering;
      await java.unlock();
    });

    // One direction only: Redisson's own subscriptions can time out for some seconds after a move.
    test('hears Java again after its slot has moved', async () => {
      const [java, lock] = [setting.java.lock('moved'), setting.locks.getLock('moved')];
      await java.lock();
      const waiting = lock.withLock(() => {});
      await setting.untilNodeWaits('moved');
      await setting.deployment.migrateSlot(await setting.deployment.slotOf('moved'));
      await java.unlock();
      await waiting;
      await expectJavaToWakeNode(java, lock);
    });
  }
});

describe('the two watchdogs', () => {
  const watchdogMs = 1500;
  const setting = new Setting('single', { javaWatchdogMs: watchdogMs });

  test('each keep the other side out for longer than a lease', async () => {
    const locks = setting.open({ watchdogMs });
    const [holder, waiter] = [setting.java.lock('by-java'), setting.java.lock('by-node')];
    await holder.lock();
    const hold = await locks.getLock('by-node').acquire();
    const waitMs = 2 * watchdogMs;
    const tries = [waiter.tryLock(waitMs), locks.getLock('by-java').tryAcquire({ waitMs })];
    expect(await Promise.all(tries)).toEqual([false, null]);
    await Promise.all([holder.unlock(), hold.release()]);
  });

  test('end with their process: Node follows a killed JVM', async () => {
    await setting.java.lock('killed').lock();
    const entering = setting.locks.getLock('killed').withLock(() => 'entered');
    await setting.untilNodeWaits('killed');
    await setting.java.stop();
    expect(await entering).toBe('entered');
  });
});
