// The memory store is meant for users' unit tests, which often control the clock.
import { createMemoryLocks, LockLostError, LockTimeoutError } from 'redis-baton';
import { collect, nothing, track } from '../conformance/tools';

const HOUR = 3_600_000;
const advance = (ms) => jest.advanceTimersByTimeAsync(ms);
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

let locks, lock;
beforeEach(() => {
  jest.useFakeTimers();
  locks = createMemoryLocks();
  lock = locks.getLock('a');
});
afterEach(async () => {
  const left = await collect(locks.list());
  const closed = locks.close({ drainMs: 0 });
  await advance(1000);
  await closed;
  const timers = jest.getTimerCount();
  jest.useRealTimers();
  expect({ left, timers }).toEqual({ left: [], timers: 0 });
});

test('a free lock, a re-entry and close need no time to pass', async () => {
  expect(await lock.withLock(() => lock.withLock(() => lock.getHoldCount()))).toBe(2);
  const other = createMemoryLocks();
  await other.getLock('a').withLock(nothing);
  await other.close();
});

test.each(['getLock', 'getFairLock'])('a hand-over of %s needs no time to pass', async (get) => {
  const callers = Promise.all([1, 2, 3].map((i) => locks[get]('a').withLock(async () => i)));
  // Turns of the microtask queue alone, with no faked timer or callback run.
  const outcome = track(callers);
  for (let i = 0; i < 1000 && outcome.pending; i++) await Promise.resolve();
  expect(outcome.pending).toBe(false);
  expect(await callers).toEqual([1, 2, 3]);
});

test('waitMs follows the fake clock', async () => {
  const hold = await lock.acquire();
  const waiter = track(lock.acquire({ waitMs: 2000 }));
  await advance(1999);
  expect(waiter.pending).toBe(true);
  await advance(1);
  await expect(waiter.result).rejects.toThrow(LockTimeoutError);
  await hold.release();
});

test('a fixed lease aborts its signal, and then lets the waiter in', async () => {
  const holder = track(lock.withLock(({ signal }) => pause(HOUR).then(() => signal), { leaseMs: 60_000 }));
  const lost = jest.fn();
  locks.on('lost', lost);
  const waiter = track(lock.withLock(() => lost.mock.calls.length, { waitMs: HOUR }));
  await advance(59_000);
  expect([lost.mock.calls, waiter.pending]).toEqual([[], true]);
  await advance(1010);
  expect(await waiter.result).toBe(1);
  await advance(HOUR);
  await expect(holder.result).rejects.toThrow(LockLostError);
});

test('the watchdog keeps a lock for an hour', async () => {
  const holder = lock.withLock(({ signal }) => pause(HOUR).then(() => signal.aborted));
  const waiter = track(lock.withLock(nothing, { waitMs: 2 * HOUR }));
  await advance(HOUR - 1);
  expect(waiter.pending).toBe(true);
  await advance(1);
  expect(await holder).toBe(false);
  await waiter.result;
});

test('once runs again after keepMs', async () => {
  const ran = async () => (await locks.once('job', nothing, { keepMs: HOUR })).ran;
  expect(await ran()).toBe(true);
  jest.advanceTimersByTime(HOUR - 1);
  expect(await ran()).toBe(false);
  jest.advanceTimersByTime(1);
  expect(await ran()).toBe(true);
  jest.advanceTimersByTime(HOUR);
});

test('setting the date back loses no lock, and tokens still rise', async () => {
  const first = await lock.withLock(({ token }) => (jest.setSystemTime(0), token));
  expect(await lock.withLock(({ token }) => token)).toBeGreaterThan(first);
});

test('close gives up on a holder after drainMs', async () => {
  const other = createMemoryLocks();
  const { signal } = await other.getLock('a').acquire();
  const closed = other.close({ drainMs: 10_000 });
  await advance(9999);
  expect(signal.aborted).toBe(false);
  await advance(2);
  await closed;
  expect(signal.reason).toMatchObject({ reason: 'closed' });
});

test('waits with neither a limit nor a signal draw one warning after a minute, which names the holder', async () => {
  const warnings = [];
  locks.on('warning', (warning) => warnings.push(warning));
  const holding = (name) => locks.getLock(name).withLock(() => pause(HOUR), { label: 'order 1234' });
  const calls = [
    ...['a', 'b'].map(holding),
    ...[1, 2, 3].map(() => lock.withLock(nothing)),
    locks.getLock('b').withLock(nothing, { signal: new AbortController().signal }),
    locks.getLock('b').withLock(nothing, { waitMs: 2 * HOUR }),
  ];
  await advance(59_000);
  expect(warnings).toEqual([]);
  await advance(HOUR);
  await Promise.all(calls);
  expect(warnings).toMatchObject([
    { code: 'LONG_WAIT', message: expect.stringMatching(/"a", held by .*order 1234.* 60 s/) },
  ]);
});
