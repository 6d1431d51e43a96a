import { gate, locked, nextTurn, nothing } from '../conformance/tools';
import { eachWithMemoryLocks } from './memory-client';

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
