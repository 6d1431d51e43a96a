// The table of docs/redisson-interop.md.
import { LockUsageError } from 'redis-baton';
import { until } from '../support';
import { expectExclusion, expectFullSharing, expectNodeToWakeJava } from './hand-overs';
import { channelOf, Setting } from './setting';

const NAME = 'shared';

describe("Redisson's kinds beside ours", () => {
  const setting = new Setting('single');

  test.each(['fenced', 'non-reentrant'])('a %s lock is shared like RLock', (kind) =>
    expectFullSharing(setting, setting.java.lock(NAME, kind), setting.locks.getLock(NAME), NAME),
  );

  test('a multi-lock of RLocks is shared member by member', () =>
    expectFullSharing(
      setting,
      setting.java.lock(['other', NAME], 'multi'),
      setting.locks.getLock(NAME),
      NAME,
    ));

  test.each([
    ['fair lock', () => setting.locks.getFairLock(NAME)],
    ['write lock', () => setting.locks.getReadWriteLock(NAME).writeLock],
    ['read lock', () => setting.locks.getReadWriteLock(NAME).readLock],
    ['multi-lock', () => setting.locks.getMultiLock([NAME, 'other'])],
  ])('our %s is shared with RLock', (_kind, get) =>
    expectFullSharing(setting, setting.java.lock(NAME), get(), NAME),
  );

  test('new readers stand back for a waiting RLock, and then enter together', async () => {
    const { readLock } = setting.locks.getReadWriteLock(NAME);
    const java = setting.java.lock(NAME);
    const first = await readLock.acquire();
    const javaEnters = java.lock();
    await setting.untilJavaWaits(NAME);
    const later = Promise.all([readLock.acquire(), readLock.acquire()]);
    await setting.untilNodeWaits(NAME, 2);
    await first.release();
    // Not awaited yet: a JVM that is too slow for its turn comes after them.
    const released = later.then((holds) => Promise.all(holds.map((hold) => hold.release())));
    await javaEnters;
    await java.unlock();
    await released;
  });

  test('our once() keeps RLock out for keepMs, and does not run while RLock holds', async () => {
    const java = setting.java.lock(NAME);
    await java.lock();
    expect(await setting.locks.once(NAME, () => {}, { keepMs: 60_000 })).toEqual({ ran: false });
    await java.unlock();
    expect(await setting.locks.once(NAME, () => {}, { keepMs: 60_000 })).toMatchObject({ ran: true });
    expect(await java.tryLock()).toBe(false);
    await java.forceUnlock();
  });

  test('our semaphore keeps RLock out, and refuses a name that RLock holds', async () => {
    const java = setting.java.lock(NAME);
    const semaphore = setting.locks.getSemaphore(NAME, 3);
    await expectNodeToWakeJava(setting, java, semaphore, NAME);
    await java.lock();
    await expect(semaphore.tryAcquire()).rejects.toThrow(LockUsageError);
    await java.unlock();
  });

  test('a spin lock excludes ours, but leaves our waiter to its heartbeat', async () => {
    const java = setting.java.lock(NAME, 'spin');
    const lock = setting.locks.getLock(NAME);
    await expectExclusion(java, lock);

    const listener = setting.redis.duplicate();
    const heard: string[] = [];
    listener.on('pmessage', (_pattern: string, _channel: string, message: string) => heard.push(message));
    await listener.psubscribe(channelOf(NAME));
    await java.lock();
    const entering = lock.withLock(() => {});
    await setting.untilNodeWaits(NAME);
    await java.unlock();
    await entering;
    await until(() => heard.length > 0);
    listener.disconnect();
    // Only our own release.
    expect(heard).toEqual(['00']);
  });

  test("a spin lock's waiter finds our release by polling", async () => {
    const java = setting.java.lock(NAME, 'spin');
    const hold = await setting.locks.getLock(NAME).acquire();
    expect(await java.tryLock(100)).toBe(false);
    const entering = java.lock();
    await hold.release();
    await entering;
    await java.unlock();
  });

  test.each(['read', 'write'])(
    "Redisson's %s lock enters while getLock holds, as it does over RLock",
    async (kind) => {
      const java = setting.java.lock(NAME, kind);
      for (const holder of [setting.java.lock(NAME), undefined]) {
        await (holder?.lock() ?? setting.locks.getLock(NAME).acquire());
        expect(await java.tryLock()).toBe(true);
        await java.unlock();
        await setting.redis.del(NAME);
      }
    },
  );

  test('RSemaphore and our semaphore each refuse a name that the other uses', async () => {
    const java = setting.java.lock(NAME);
    const semaphore = setting.locks.getSemaphore(NAME, 1);
    await semaphore.withLock(() => expect(java.tryAcquire()).rejects.toThrow('WRONGTYPE'));
    expect(await java.trySetPermits()).toBe(true);
    await expect(semaphore.tryAcquire()).rejects.toThrow(LockUsageError);
    expect(await setting.redis.getdel(NAME)).toBe('1');
  });
});
