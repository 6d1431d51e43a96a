import { LockLostError, LockNotHeldError, LockTimeoutError, LockUsageError } from 'redis-baton';
import { aborted, createRoom, expectWarning, failureOf, gate, locked, nothing, times, track } from '../tools';

export function ownerScopes({ it }) {
  it('refuses lock, tryLock and unlock outside runAsOwner, and shows both ways to write it', async ({
    locks,
  }) => {
    const lock = locks.getLock('a');
    const expectRefusals = async () => {
      for (const method of ['lock', 'tryLock', 'unlock']) {
        const error = await failureOf(lock[method]());
        expect(error).toBeInstanceOf(LockUsageError);
        expect(error.message).toMatch(/withLock\(.*runAsOwner\(/);
      }
    };
    await expectRefusals();
    await lock.withLock(expectRefusals);
    await locks.runAsOwner(() => locks.detach(expectRefusals));
    const due = gate();
    const late = await locks.runAsOwner(() => track(due.opened.then(expectRefusals)));
    due.open();
    await late.result;
  });

  it('lets lock and unlock stand in different functions, and locks be left in any order', ({ locks }) =>
    locks.runAsOwner(async () => {
      const [a, b] = [locks.getLock('a'), locks.getLock('b')];
      const begin = async () => {
        await Promise.all([a.lock(), b.lock()]);
      };
      await begin();
      await locks.getLock('a').unlock();
      expect([await a.isLocked(), b.getHoldCount()]).toEqual([false, 1]);
      await b.unlock();
    }));

  it('refuses a lock() while another of the same scope and lock is pending', ({ locks }) =>
    locks.runAsOwner(async () => {
      const lock = locks.getLock('a');
      const [, error] = await Promise.all([lock.lock(), failureOf(lock.lock())]);
      expect(error).toBeInstanceOf(LockUsageError);
      expect(error.message).toContain('parallel');
      expect(lock.getHoldCount()).toBe(1);
      await lock.unlock();
    }));

  it('can lock again after a lock() has timed out', async ({ locks, rival }) => {
    const hold = await rival.getLock('a').acquire();
    await locks.runAsOwner(async () => {
      const lock = locks.getLock('a');
      await expect(lock.lock({ waitMs: 10 })).rejects.toThrow(LockTimeoutError);
      await expect(lock.unlock()).rejects.toThrow(LockNotHeldError);
      await hold.release();
      await lock.lock();
      await lock.unlock();
    });
  });

  it('lets unlock() undo only a lock()', ({ locks }) =>
    locks.runAsOwner(async () => {
      const lock = locks.getLock('a');
      const expectRefusal = () => expect(lock.unlock()).rejects.toThrow(LockNotHeldError);
      await lock.withLock(async () => {
        await expectRefusal();
        await lock.lock();
        expect(lock.getHoldCount()).toBe(2);
        await lock.unlock();
        await expectRefusal();
        expect(lock.getHoldCount()).toBe(1);
      });
      const hold = await lock.acquire();
      await hold.run(expectRefusal);
      await hold.release();
    }));

  it('lets withLock re-enter a lock(), by turns', ({ locks }) => {
    const lock = locks.getLock('a');
    return locked(locks, lock, async () => {
      const room = createRoom();
      await times(10, () => lock.withLock(() => room.visit()));
      expect(room).toMatchObject({ peak: 1, count: 10 });
    });
  });

  it('releases what a scope leaves locked, and reports it', async ({ locks }) => {
    const [a, b] = [locks.getLock('a'), locks.getLock('b')];
    const error = await failureOf(
      locks.runAsOwner(async () => {
        for (const lock of [a, a, b]) await lock.lock();
      }),
    );
    expect(error).toBeInstanceOf(LockUsageError);
    expect(error.message).toMatch(/"a".*unlock\(\)/);
    expect([await a.isLocked(), await b.isLocked()]).toEqual([false, false]);
  });

  it("releases what a throwing scope leaves locked, and passes on the scope's error", async ({ locks }) => {
    const lock = locks.getLock('a');
    await expect(
      locks.runAsOwner(() => lock.lock().then(() => Promise.reject(new Error('own')))),
    ).rejects.toThrow('own');
    expect(await lock.isLocked()).toBe(false);
  });

  it('reports a lock() left over inside a section, without hanging', async ({ locks }) => {
    const lock = locks.getLock('a');
    await expect(locks.runAsOwner(() => lock.withLock(() => lock.lock()))).rejects.toThrow(LockUsageError);
    await expect(lock.withLock(() => locks.runAsOwner(() => lock.lock()))).rejects.toThrow(LockUsageError);
    expect(await lock.isLocked()).toBe(false);
  });

  it('gives back a lock that arrives after its scope has ended', async ({ locks, rival, queued }) => {
    const hold = await rival.getLock('a').acquire();
    const late = await queued(
      async () => (await locks.runAsOwner(() => track(locks.getLock('a').lock()))).result,
    );
    await hold.release();
    await expect(late.result).rejects.toThrow(LockUsageError);
  });

  const OUTER_HOLDS = {
    nothing: (locks, lock, fn) => locks.runAsOwner(fn),
    'lock()': locked,
    withLock: (locks, lock, fn) => lock.withLock(fn),
    'hold.run': async (locks, lock, fn) => {
      await using hold = await lock.acquire();
      await hold.run(fn);
    },
  };
  for (const [outer, around] of Object.entries(OUTER_HOLDS)) {
    it(`keeps parallel nested scopes apart when ${outer} holds the lock around them`, async ({ locks }) => {
      const lock = locks.getLock('a');
      const room = createRoom();
      const twiceLocked = () => locked(locks, lock, () => locked(locks, lock, () => room.visit()));
      await around(locks, lock, () => times(10, twiceLocked));
      expect(room).toMatchObject({ peak: 1, count: 10 });
    });
  }

  it('does not let a nested scope re-enter what was locked after it opened', ({ locks }) =>
    locks.runAsOwner(async () => {
      const lock = locks.getLock('a');
      const due = gate();
      const nested = locks.runAsOwner(() => due.opened.then(() => lock.tryLock()));
      await lock.lock();
      due.open();
      expect(await nested).toBe(false);
      await lock.unlock();
    }));

  it("does not let a nested scope undo the outer scope's lock()", ({ locks }) => {
    const lock = locks.getLock('a');
    return locked(locks, lock, async () => {
      await expect(locks.runAsOwner(() => lock.unlock())).rejects.toThrow(LockNotHeldError);
      expect(lock.getHoldCount()).toBe(1);
    });
  });

  it('lets unlock() wait for an un-awaited nested scope', ({ locks, warnings }) =>
    locks.runAsOwner(async () => {
      const lock = locks.getLock('a');
      const room = createRoom();
      await lock.lock();
      const children = times(3, () => locked(locks, lock, () => room.visit()));
      await lock.unlock();
      expect(room.count).toBe(3);
      await children;
      expectWarning(warnings, 'REENTRY_NOT_AWAITED');
    }));

  it('reports a loss on lock() and on each unlock(), and then starts afresh', ({ locks, rival }) =>
    locks.runAsOwner(async () => {
      const lock = locks.getLock('a');
      await lock.lock();
      await lock.lock();
      const signal = await lock.withLock((hold) => hold.signal);
      await rival.getLock('a').forceUnlock();
      await aborted(signal);
      for (const method of ['lock', 'tryLock', 'unlock', 'unlock'])
        await expect(lock[method]()).rejects.toThrow(LockLostError);
      await locked(locks, lock, nothing);
    }));
}
