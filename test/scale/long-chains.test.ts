import { gate, locked, nextTurn, nothing } from '../conformance/tools';
import { eachWithMemoryLocks } from '../api/memory-client';

// More than the call stack has room for, if each run were linked to the one before.
const RUNS = 12_000;

let locks;
eachWithMemoryLocks((each) => (locks = each));

test.each([
  ['runAsOwner', (lock, fn) => locks.runAsOwner(() => locked(locks, lock, nothing).then(fn))],
  ['withLock', (lock, fn) => lock.withLock(fn)],
])('a job in %s that schedules its next run before it ends can go on for ever', async (_, around) => {
  const done = gate();
  const job = (run) =>
    around(locks.getLock(`job${run % 3}`), async () => {
      if (run === RUNS) return done.open(run);
      setImmediate(() => job(run + 1).catch(done.open));
      await nextTurn();
    });
  await job(1);
  expect(await done.opened).toBe(RUNS);
  await nextTurn();
});

test('12,000 nested scopes can each lock()', async () => {
  const lock = locks.getLock('a');
  const descend = (depth) =>
    locked(locks, lock, () => (depth === RUNS ? lock.getHoldCount() : descend(depth + 1)));
  expect(await descend(1)).toBe(RUNS);
  expect(await lock.isLocked()).toBe(false);
});

test('20,000 lock() calls without an unlock() are reported and released', async () => {
  const lock = locks.getLock('a');
  const scope = locks.runAsOwner(async () => {
    for (let i = 0; i < 20_000; i++) await lock.lock();
  });
  await expect(scope).rejects.toThrow('still locked');
  expect(await lock.isLocked()).toBe(false);
});

test('one scope can lock hand over hand for ever', () =>
  locks.runAsOwner(async () => {
    const link = (i) => locks.getLock(`link${i}`);
    await link(0).lock();
    for (let i = 1; i <= RUNS; i++) {
      await link(i).lock();
      expect(link(i - 1).isHeldByCurrentOwner()).toBe(true);
      await link(i - 1).unlock();
    }
    await link(RUNS).unlock();
  }));
