// Steps that several scenarios (scenario.js) take.
const { once } = require('node:events');
const { until } = require('.');

const HEARTBEAT_MS = 2000;

/** The names of the operations in the text of requests. A heartbeat is an acquire that the store may put off. */
function operationsIn(text) {
  const { SCRIPTS } = require('../../src/stores/redis/protocol/scripts');
  const alone = ['acquire', 'renew', 'release'].filter((name) => text.includes(SCRIPTS[name].sha));
  const groups = [...text.matchAll(/\["([a-z_]+)",(\[".*?"\]),\[/g)];
  const batched = groups.flatMap(([, name, firsts]) => JSON.parse(firsts).map(() => name));
  return [...alone, ...batched].map((name) => (name === 'heartbeat' ? 'acquire' : name));
}

const range = (count) => Array.from({ length: count }, (_, index) => index);

const untilWaiting = (lock, count) =>
  until(async () => (await lock.inspect()).waiters.length === count, { what: `${count} waiters` });

/** Until Redis has seen a waiter's subscriber, it cannot tell a killed waiter from a frozen one. */
const untilSeenListening = (admin, count) =>
  until(
    async () =>
      (await admin.hvals('lock:~baton:a:state')).filter((value) => value.endsWith(' 1')).length >= count,
  );

const untilSubscribed = (admin, count) =>
  until(async () => (await admin.pubsub('CHANNELS')).length === count);

/** Gives the signal's reason. */
async function aborted(signal) {
  if (!signal.aborted) await once(signal, 'abort');
  return signal.reason;
}

/** Gives the error that a promise must reject with. */
const failureOf = (promise) =>
  promise.then(
    () => Promise.reject(new Error('Expected a rejection.')),
    (error) => error,
  );

/** Queues one caller on each of the locks, in order. `served` gives their indexes in the order of entry. */
async function lineUp(locks, observer = locks[0]) {
  const ahead = (await observer.inspect()).waiters.length;
  const entries = [];
  const visits = [];
  for (const [index, lock] of locks.entries()) {
    visits.push(lock.withLock(() => entries.push(index)));
    await untilWaiting(observer, ahead + index + 1);
  }
  const served = Promise.all(visits).then(() => entries);
  // If the test fails first, its own error is the one to show.
  served.catch(() => {});
  return { entries, served };
}

/** Passes a lock back and forth. On heartbeats alone, each round would take a whole one. */
async function expectWakeUpsByMessage(one, other, name = 'baton') {
  const rounds = 5;
  const locks = [other.getLock(name), one.getLock(name)];
  let hold = await locks[1].acquire();
  let handingOverMs = 0;
  for (const turn of range(2 * rounds)) {
    const next = locks[turn % 2].acquire();
    await untilWaiting(locks[turn % 2], 1);
    const releasedAt = performance.now();
    await hold.release();
    hold = await next;
    handingOverMs += performance.now() - releasedAt;
  }
  await hold.release();
  expect(handingOverMs).toBeLessThan((rounds * HEARTBEAT_MS) / 2);
}

/**
 * Expects that `round`, which makes a new client, is over before that client's first heartbeat could have
 * helped it. A busy machine gets further tries.
 */
const expectBeforeFirstHeartbeat = (round) =>
  until(
    async () => {
      const startedAt = performance.now();
      await round();
      return performance.now() - startedAt < HEARTBEAT_MS - 100;
    },
    { what: 'a round that needs no heartbeat' },
  );

/** Waits until a hold that was not renewed would have expired. */
async function outlastLease(admin, leaseMs) {
  await admin.set('hourglass', '', 'PX', leaseMs);
  await until(async () => !(await admin.exists('hourglass')), { intervalMs: 50 });
}

/** Uses every kind of lock and every query, with two clients. */
async function useEverything(one, other) {
  await expectWakeUpsByMessage(one, other);

  const lock = one.getLock('a');
  await lock.withLock(async ({ token, extend }) => {
    expect(Number.isSafeInteger(token)).toBe(true);
    await extend(60_000);
    expect(await other.getLock('a').remainingLeaseMs()).toBeGreaterThan(30_000);
    expect(await other.getLock('a').tryAcquire()).toBeNull();
    // A re-entry does not wait for its count to arrive.
    const showsTwo = async () =>
      expect((await other.getLock('a').inspect()).holders).toMatchObject([
        { count: 2, token, pid: process.pid },
      ]) ?? true;
    await lock.withLock(() => until(showsTwo));
    const names = [];
    for await (const { name } of other.list()) names.push(name);
    expect(names).toEqual(['a']);
  });

  const forced = await lock.acquire();
  expect(await other.getLock('a').forceUnlock()).toBe(true);
  expect(await aborted(forced.signal)).toMatchObject({ code: 'LOCK_LOST' });

  const reads = await Promise.all(
    [one, other].map((locks) => locks.getReadWriteLock('b').readLock.acquire()),
  );
  const writer = await lineUp([other.getReadWriteLock('b').writeLock]);
  await Promise.all(reads.map((read) => read.release()));
  await writer.served;

  await one
    .getSemaphore('c', 3)
    .withLock(async () => expect(await other.getSemaphore('c', 3).availablePermits()).toBe(1), {
      permits: 2,
    });
  const tokens = await one.getMultiLock(['a', 'b']).withLock((hold) => hold.tokens);
  expect(Object.keys(tokens)).toEqual(['a', 'b']);
  expect(await one.once('d', () => 1, { keepMs: 1 })).toEqual({ ran: true, value: 1 });
}

/** A new primary lists waiters that it has only heard of. This waits until their clients speak to it. */
async function untilHeartbeats(deployment, clients) {
  const presences = async () => {
    const found = [];
    for (const { admin } of await deployment.primaries()) {
      for (const key of await admin.keys('*:state')) found.push(...(await admin.hvals(key)));
    }
    return found.filter((value) => /^\d+ /.test(value));
  };
  const before = await presences();
  await until(async () => (await presences()).filter((value) => !before.includes(value)).length === clients, {
    timeoutMs: 30_000,
    intervalMs: 50,
    what: 'heartbeats',
  });
}

/**
 * Holds a lock with four callers of two clients queued, lets the fault happen, and expects that the hold
 * lasts and that the callers enter in order.
 */
async function expectToRideOut(scene, fault, options) {
  const [holder, one, other] = range(3).map(() => scene.client(options));
  const lock = holder.getFairLock('a');
  const hold = await lock.acquire();
  const { entries, served } = await lineUp([one, other, other, one].map((locks) => locks.getFairLock('a')));

  await fault();

  await untilHeartbeats(scene.deployment, 2);
  await hold.extend(30_000);
  await untilWaiting(lock, 4);
  expect(entries).toEqual([]);
  expect(hold.signal.aborted).toBe(false);
  await hold.release();
  expect(await served).toEqual([0, 1, 2, 3]);
  expect(await lock.withLock(({ token }) => token)).toBeGreaterThan(hold.token);
  await expectWakeUpsByMessage(one, other, 'a');
}

module.exports = {
  HEARTBEAT_MS,
  aborted,
  expectBeforeFirstHeartbeat,
  expectToRideOut,
  expectWakeUpsByMessage,
  failureOf,
  lineUp,
  operationsIn,
  outlastLease,
  range,
  untilHeartbeats,
  untilSeenListening,
  untilSubscribed,
  untilWaiting,
  useEverything,
};
