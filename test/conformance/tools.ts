// Small pieces that the subjects share. None of them knows a store.
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { aborted, failureOf, range } from '../support/steps';

export { aborted, failureOf, nextTurn, range, sleep };

/** Short enough to outlast in a test, long enough for a loaded machine to renew. */
export const WATCHDOG_MS = 2500;

/** Runs `fn(i)` so many times at once. */
export const times = (count, fn) => track(Promise.all(range(count).map((i) => fn(i)))).result;

export const nothing = () => {};

/** A promise, `opened`, that the test resolves with `open()`. */
export function gate() {
  let open;
  const opened = new Promise((resolve) => (open = resolve));
  return { open, opened };
}

/** Shows whether a promise is still `pending`. Its `result` may be awaited late without an unhandled rejection. */
export function track(result) {
  const tracked = { result, pending: true };
  const settle = () => (tracked.pending = false);
  result.then(settle, settle);
  return tracked;
}

/** Whether all the signals have aborted, once the timers that a stalled process has left overdue have run. */
export async function haveAborted(...signals) {
  await sleep(1);
  await nextTurn();
  return signals.every((signal) => signal.aborted);
}

/** Takes out the one warning that a test expects, and gives its message. */
export function expectWarning(warnings, code) {
  const found = warnings.filter((warning) => warning.code === code);
  expect(found).toHaveLength(1);
  return warnings.splice(warnings.indexOf(found[0]), 1)[0].message;
}

export async function collect(iterable) {
  const items = [];
  for await (const item of iterable) items.push(item);
  return items;
}

/** The names in a `list()`, sorted. */
export const namesIn = async (listing) => (await collect(listing)).map(({ name }) => String(name)).sort();

/** The results of the waiters that `queued` gave. */
export const resultsOf = (waiters) => Promise.all(waiters.map(({ result }) => result));

export function blockEventLoop(ms) {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
}

/** A critical section. `peak` is the most weight that was ever inside; `count` loses updates if visits overlap. */
export function createRoom() {
  const room = {
    inside: 0,
    peak: 0,
    count: 0,
    async visit(weight = 1) {
      room.peak = Math.max(room.peak, (room.inside += weight));
      const { count } = room;
      await sleep(1);
      room.count = count + 1;
      room.inside -= weight;
    },
  };
  return room;
}

/** `lock()` and `unlock()` around `fn`, in an owner scope of their own. */
export const locked = (locks, lock, fn, options) =>
  locks.runAsOwner(async () => {
    await lock.lock(options);
    try {
      return await fn();
    } finally {
      await lock.unlock();
    }
  });

/** A lock that every store has: the fair one where there is an order. */
export const strictest = (ordered) => (locks, name) =>
  ordered ? locks.getFairLock(name) : locks.getLock(name);

/** Each kind of lock that admits one owner, as [title, (locks) => lock]. */
export function exclusiveKinds(ordered) {
  return Object.entries({
    lock: (locks) => locks.getLock('a'),
    'write lock': (locks) => locks.getReadWriteLock('a').writeLock,
    'multi-lock': (locks) => locks.getMultiLock(['a', 'b']),
    ...(ordered && {
      'fair lock': (locks) => locks.getFairLock('a'),
      'semaphore of one': (locks) => locks.getSemaphore('a', 1),
    }),
  });
}
