import { LockNotHeldError, LockUsageError } from 'redis-baton';
import { failureOf, gate, nextTurn, nothing, range, sleep } from '../tools';

const PARALLEL = /in parallel within one runAsOwner.*locks\.runAsOwner\(.*withLock/;

export function parallelBranches({ it }) {
  /** Runs `fn` in a branch that began before the scope's lock(), while that is held. */
  const besideLock = (locks, lock, fn) =>
    locks.runAsOwner(async () => {
      const held = gate();
      const branch = held.opened.then(fn);
      await lock.lock();
      held.open();
      await branch;
      expect(lock.getHoldCount()).toBe(1);
      await lock.unlock();
    });

  it('never lets two in when five call lock() one after the other', ({ locks }) =>
    locks.runAsOwner(async () => {
      const lock = locks.getLock('a');
      const allAsked = gate();
      let [asked, inside] = [0, 0];
      const branch = async (i) => {
        await sleep(i * 20);
        await lock.lock().finally(() => ++asked === 5 && allAsked.open());
        inside++;
        await allAsked.opened;
        await lock.unlock();
      };
      const refusals = (await Promise.allSettled(range(5).map(branch))).filter(({ reason }) => reason);
      expect([inside, refusals.length]).toEqual([1, 4]);
      for (const { reason } of refusals) expect(reason.message).toMatch(PARALLEL);
    }));

  it("refuses every kind of call beside another branch's lock()", ({ locks }) => {
    const lock = locks.getLock('a');
    return besideLock(locks, lock, async () => {
      expect(lock.isHeldByCurrentOwner()).toBe(false);
      for (const call of [
        () => lock.lock(),
        () => lock.tryLock(),
        () => lock.withLock(nothing),
        () => lock.tryAcquire(),
        () => locks.runAsOwner(() => lock.lock()),
        () => locks.getMultiLock(['0', 'a']).withLock(nothing),
        () => locks.getReadWriteLock('a').readLock.lock(),
      ]) {
        const error = await failureOf(call());
        expect(error).toBeInstanceOf(LockUsageError);
        expect(error.message).toMatch(PARALLEL);
      }
    });
  });

  it("does not let a refused branch unlock the other's lock in its finally block", ({ locks }) => {
    const lock = locks.getLock('a');
    return besideLock(locks, lock, async () => {
      await expect(lock.lock()).rejects.toThrow(LockUsageError);
      await expect(lock.unlock()).rejects.toThrow(LockNotHeldError);
    });
  });

  it('lets readers share', ({ locks }) => {
    const { readLock } = locks.getReadWriteLock('a');
    return besideLock(locks, readLock, async () => {
      await readLock.lock();
      expect(readLock.getHoldCount()).toBe(2);
      await readLock.unlock();
    });
  });

  it('counts a second lock() through a wrapper, and in a function that the holder calls', ({ locks }) =>
    locks.runAsOwner(async () => {
      const lock = locks.getLock('a');
      const wrapper = async () => await lock.lock();
      const callee = async () => {
        await nextTurn();
        await lock.lock();
        const count = lock.getHoldCount();
        await lock.unlock();
        return count;
      };
      await wrapper();
      await wrapper();
      expect([await callee(), lock.getHoldCount()]).toEqual([3, 2]);
      await lock.unlock();
      await lock.unlock();
    }));

  it('lets the caller of a helper unlock what that locked after an await', ({ locks }) =>
    locks.runAsOwner(async () => {
      const lock = locks.getLock('a');
      await nextTurn().then(() => lock.lock());
      await lock.unlock();
      expect(await lock.isLocked()).toBe(false);
    }));

  it('rejects an unlock() while a branch that began in the same tick is inside', ({ locks }) =>
    locks.runAsOwner(async () => {
      const lock = locks.getLock('a');
      const [firstIn, secondIn, firstOut] = [gate(), gate(), gate()];
      const first = async () => {
        await lock.lock();
        firstIn.open();
        await secondIn.opened;
        await expect(lock.unlock())
          .rejects.toThrow(/another branch was still inside/)
          .finally(firstOut.open);
      };
      const second = async () => {
        await firstIn.opened;
        await lock.lock();
        secondIn.open();
        await firstOut.opened;
        expect(await lock.isLocked()).toBe(true);
        await lock.unlock();
      };
      await Promise.all([first(), second()]);
    }));

  it('takes the next run of an interval for another branch', ({ locks }) =>
    locks.runAsOwner(async () => {
      const lock = locks.getLock('a');
      const second = gate();
      let first, isHeld;
      const timer = setInterval(() => {
        first ??= lock.lock().then(() => (isHeld = true));
        if (isHeld) second.open(failureOf(lock.lock()));
        if (isHeld) clearInterval(timer);
      }, 1);
      expect((await second.opened).message).toMatch(PARALLEL);
      await lock.unlock();
    }));

  it('says that the scope has ended when its function did not await the code', async ({ locks }) => {
    const refusal = gate();
    const next = () => void nextTurn().then(() => refusal.open(failureOf(locks.getLock('a').lock())));
    await locks.runAsOwner(next);
    expect((await refusal.opened).message).toMatch(/after its runAsOwner had ended.*Express/);
  });
}
