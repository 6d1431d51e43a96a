import { AsyncLocalStorage } from 'node:async_hooks';
import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { createLocks, LockLostError } from 'redis-baton';
import { assertNoLeaks, startSingle, until } from '../support';

const CHANNELS = ['redis-baton:wait', 'redis-baton:hold'];
const caller = new AsyncLocalStorage();
let redis, locks, other, lock, seen;

const record = (message) =>
  seen.push({ ...message, caller: caller.getStore(), owns: lock.isHeldByCurrentOwner() });
const outcomes = () => seen.map(({ outcome }) => outcome);
const outcomesOf = (name) => seen.filter((message) => message.caller === name).map(({ outcome }) => outcome);

beforeAll(async () => (redis = await startSingle()));
beforeEach(() => {
  [locks, other] = [0, 1].map(() => createLocks({ redis: redis.url }));
  lock = locks.getFairLock('a');
  seen = [];
  for (const channel of CHANNELS) subscribe(channel, record);
});
afterEach(async () => {
  for (const channel of CHANNELS) unsubscribe(channel, record);
  await Promise.all([locks.close(), other.close()]);
  await assertNoLeaks(redis);
});

test('a hold publishes its wait and then itself, with their times, and a re-entry publishes nothing', async () => {
  const before = performance.now();
  const token = await lock.withLock(() => lock.withLock(({ token }) => sleep(30, token)));
  const after = performance.now();

  expect(seen).toMatchObject([
    { name: 'a', mode: 'exclusive', outcome: 'acquired' },
    { name: 'a', mode: 'exclusive', outcome: 'released', token, error: undefined },
  ]);
  expect(seen[1].durationMs).toBeGreaterThan(25);
  for (const { startTime, durationMs } of seen) {
    expect(startTime).toBeGreaterThanOrEqual(before);
    expect(startTime + durationMs).toBeLessThanOrEqual(after);
  }
});

test('a refusal and a timeout are busy, and an abort is a failure with its reason', async () => {
  const hold = await other.getLock('a').acquire();
  await caller.run('try', () => lock.tryAcquire());
  await expect(caller.run('timeout', () => lock.acquire({ waitMs: 20 }))).rejects.toThrow('20 ms');
  const controller = new AbortController();
  const aborted = caller.run('abort', () => lock.acquire({ signal: controller.signal }));
  await once(locks, 'waiting');
  controller.abort('enough');
  await expect(aborted).rejects.toBe('enough');

  expect(seen.slice(1)).toMatchObject([
    { caller: 'try', outcome: 'busy' },
    { caller: 'timeout', outcome: 'busy' },
    { caller: 'abort', outcome: 'failed', error: 'enough' },
  ]);
  await hold.release();
});

test("a lost hold is published once, with its error, in its caller's context", async () => {
  const held = caller.run('victim', () => lock.withLock(({ signal }) => once(signal, 'abort')));
  const failed = expect(held).rejects.toThrow(LockLostError);
  await until(() => lock.isLocked());
  await other.getLock('a').forceUnlock();
  await failed;
  expect(outcomes()).toEqual(['acquired', 'lost']);
  expect(seen[1]).toMatchObject({ error: { reason: 'forced' }, caller: 'victim' });
});

test.each(['getFairLock', 'getLock'])(
  "%s publishes in each caller's context, not its waker's",
  async (kind) => {
    const names = ['first', 'second', 'third'];
    await Promise.all(names.map((name) => caller.run(name, () => locks[kind]('a').withLock(() => sleep(2)))));
    for (const name of names) expect(outcomesOf(name)).toEqual(['acquired', 'released']);
  },
);

test('a subscriber owns none of the locks of the caller', async () => {
  await lock.withLock(async () => {
    await locks.getReadWriteLock('b').readLock.withLock(() => {});
    expect(lock.isHeldByCurrentOwner()).toBe(true);
  });
  expect(seen.filter(({ name }) => name === 'b')).toMatchObject([
    { mode: 'shared', owns: false },
    { mode: 'shared', owns: false },
  ]);
});
