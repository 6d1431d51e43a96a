import { AsyncResource } from 'node:async_hooks';
import { LockTimeoutError } from 'redis-baton';
import {
  createRoom,
  exclusiveKinds,
  expectWarning,
  gate,
  locked,
  nextTurn,
  nothing,
  range,
  times,
} from '../tools';

const ALONE = { reentrant: false };

export function strangers({ it, ordered }) {
  it('warns once, naming the lock and both calls, when a body ends before a re-entry', async ({
    locks,
    warnings,
  }) => {
    const refund = () => nextTurn();
    for (const i of range(3)) {
      const lock = locks.getLock(`account${i}`);
      const deposit = () => void lock.withLock(refund);
      await lock.withLock(deposit);
    }
    expect(expectWarning(warnings, 'REENTRY_NOT_AWAITED')).toMatch(
      /"account0".*`deposit`.*`refund`.*reentrant: false/,
    );
  });

  it('does not warn of readers that overlap', async ({ locks, warnings }) => {
    const { readLock } = locks.getReadWriteLock('a');
    await readLock.withLock(() => void readLock.withLock(() => nextTurn()));
    expect(warnings).toEqual([]);
  });

  for (const [kind, get] of exclusiveKinds(ordered)) {
    it(`${kind}: no call with reentrant: false enters the hold that it has inherited`, ({ locks }) => {
      const lock = get(locks);
      const timed = { ...ALONE, waitMs: 5 };
      return locked(locks, lock, async () => {
        expect(await lock.tryWithLock(nothing, ALONE)).toEqual({ acquired: false });
        expect([await lock.tryAcquire(ALONE), await lock.tryLock(ALONE)]).toEqual([null, false]);
        await expect(lock.withLock(nothing, timed)).rejects.toThrow(LockTimeoutError);
        await expect(lock.acquire(timed)).rejects.toThrow(LockTimeoutError);
        await expect(lock.lock(timed)).rejects.toThrow(LockTimeoutError);
      });
    });

    it(`${kind}: a hold with reentrant: false lends nothing to its body`, async ({ locks }) => {
      const lock = get(locks);
      const look = async () => [lock.getHoldCount(), await lock.tryAcquire()];
      expect(await lock.withLock(look, ALONE)).toEqual([0, null]);
      expect(await locked(locks, lock, look, ALONE)).toEqual([0, null]);
      await using hold = await lock.acquire(ALONE);
      expect(await hold.run(look)).toEqual([0, null]);
    });
  }

  it('serves a call with reentrant: false after the holder in whose context it began', async ({ locks }) => {
    const lock = locks.getLock('a');
    const room = createRoom();
    const inHolder = gate();
    const holder = lock.withLock(
      () => (inHolder.open(AsyncResource.bind((fn) => fn())), room.visit().then(() => room.visit())),
    );
    const schedule = await inHolder.opened;
    await Promise.all([holder, schedule(() => lock.withLock(() => room.visit(), ALONE))]);
    expect(room.count).toBe(3);
  });

  it('leaves the other locks around such a call reentrant', ({ locks }) => {
    const [a, b] = [locks.getLock('a'), locks.getLock('b')];
    return a.withLock(async () =>
      expect(await b.withLock(() => a.withLock(() => a.getHoldCount()), ALONE)).toBe(2),
    );
  });

  it('lets branches of one scope queue with lock({ reentrant: false })', ({ locks }) =>
    locks.runAsOwner(async () => {
      const lock = locks.getLock('a');
      const room = createRoom();
      await times(5, async () => {
        await lock.lock(ALONE);
        await room.visit();
        await lock.unlock();
      });
      expect(room).toMatchObject({ peak: 1, count: 5 });
    }));
}
