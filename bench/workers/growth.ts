// The process that the growth suite puts under load. Needs --expose-gc.
import assert from 'node:assert';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import type { LockHandle } from 'redis-baton';
import { answerCalls, connect, until, type Description } from '../../testbed';
import { median } from '../rounds';
import { Meter } from './meter';
import { openLocks } from './our-ways';

/** Microseconds, under the names that `Meter.per` gives them. */
export type QueueCosts = Record<string, number>;

export interface Held {
  count: number;
  kept: number;
  heldMs: number;
  bytesEach: number;
  clientShare: number;
  redisShare: number;
}

export interface Names {
  count: number;
  redisShare: number;
  medianDelayMs: number;
  longestDelayMs: number;
}

export interface Heap {
  count: number;
  bytes: number[];
}

// Each has a heartbeat of its own, and hands over to the next through pub/sub.
const CLIENTS = 8;
const HAND_OVERS = 2000;
const CANCELLATIONS = 600;
const CANCELLED_AT_A_TIME = 20;
const WAVE = 1000;
const CALLERS = 256;
const WATCHDOG_MS = 30_000;
const HEARTBEAT_MS = 2000;
// A fixed lease, so that no renewal is taken for a heartbeat.
const UNRENEWED = { leaseMs: 600_000 };
const NAMES_WATCHED_MS = 3 * HEARTBEAT_MS;
const FREE_LOCK_EVERY_MS = 20;
const PATIENCE = { timeoutMs: 120_000, intervalMs: 1 };

const times = <T>(count: number, make: (index: number) => T): T[] =>
  Array.from({ length: count }, (_, i) => make(i));

async function inWaves(count: number, step: (index: number) => Promise<unknown>): Promise<void> {
  for (let first = 0; first < count; first += WAVE) await Promise.all(times(WAVE, (i) => step(first + i)));
}

function heapBytes(): number {
  globalThis.gc!();
  return process.memoryUsage().heapUsed;
}

/** The cost of a heartbeat, a cancellation and a hand-over while `size` callers wait for one fair lock. */
async function queue(
  deployment: Description,
  size: number,
  { heartbeats }: { heartbeats: number },
): Promise<QueueCosts> {
  const { redis, close } = connect(deployment);
  const holder = openLocks(deployment);
  const clients = times(CLIENTS, () => openLocks(deployment));
  let joined = 0;
  let asked = 0;
  for (const locks of clients) locks.on('waiting', () => joined++);

  let turns = 0;
  let inside = 0;
  let finish: () => void;
  const handedOver = new Promise<void>((resolve) => (finish = resolve));
  const body = async (): Promise<void> => {
    assert.equal(++inside, 1, 'Exclusion failed.');
    await nextTurn();
    inside--;
    if (++turns === HAND_OVERS) finish();
  };
  // A waiter that has had its turn joins again, so the queue keeps its length.
  const startWaiter = (i: number): (() => Promise<void>) => {
    const controller = new AbortController();
    const { signal } = controller;
    const lock = clients[i % CLIENTS]!.getFairLock('queue');
    const loop = async (): Promise<void> => {
      for (;;) await lock.withLock(body, { signal });
    };
    const ended = loop().catch((error) => assert.equal(error, signal.reason));
    asked++;
    return () => {
      controller.abort();
      return ended;
    };
  };

  const hold = await holder.getFairLock('queue').acquire(UNRENEWED);
  const cancels: (() => Promise<void>)[] = [];
  for (let i = 0; i < size; i++) {
    cancels.push(startWaiter(i));
    // Callers of one tick would stand together in the queue, and hand over within their client.
    await nextTurn();
  }
  await until(() => joined === asked, PATIENCE);

  globalThis.gc!();
  const heartbeat = await new Meter(redis).add(() => sleep(heartbeats * HEARTBEAT_MS));

  const cancellation = new Meter(redis);
  for (let done = 0; done < CANCELLATIONS; done += CANCELLED_AT_A_TIME) {
    // A prime stride reaches all parts of the queue.
    const places = times(CANCELLED_AT_A_TIME, (i) => ((done + i) * 7919) % size);
    await cancellation.add(async () => {
      for (const place of places) await cancels[place]!();
    });
    for (const place of places) {
      cancels[place] = startWaiter(place);
      await nextTurn();
    }
    await until(() => joined === asked, PATIENCE);
  }

  assert.equal(turns, 0, 'Exclusion failed.');
  const handOver = await new Meter(redis).add(() => Promise.all([hold.release(), handedOver]));

  await Promise.all(cancels.map((cancel) => cancel()));
  await Promise.all([holder, ...clients].map((locks) => locks.close()));
  close();
  return {
    ...handOver.per('handOver', HAND_OVERS),
    ...cancellation.per('cancellation', CANCELLATIONS),
    ...heartbeat.per('heartbeat', heartbeat.scripts),
  };
}

/** Holds `count` locks for longer than a lease. */
async function held(deployment: Description, count: number): Promise<Held> {
  const { redis } = connect(deployment);
  const locks = openLocks(deployment);
  await locks.getLock('first').withLock(() => {});

  // Filled beforehand, so that the list itself is not counted.
  const holds = times<LockHandle | undefined>(count, () => undefined);
  const heapAtStart = heapBytes();
  await inWaves(count, async (i) => (holds[i] = await locks.getLock(`held:${i}`).acquire()));
  const heldMs = WATCHDOG_MS + 1000;
  const renewing = await new Meter(redis).add(() => sleep(heldMs));
  const bytesEach = (heapBytes() - heapAtStart) / count;

  let kept = 0;
  const rival = openLocks(deployment);
  await inWaves(count, async (i) => {
    const intruder = await rival.getLock(`held:${i}`).tryAcquire();
    assert(!intruder || holds[i]!.signal.aborted, 'Exclusion failed.');
    if (!holds[i]!.signal.aborted) kept++;
  });
  await inWaves(count, async (i) => holds[i]!.signal.aborted || holds[i]!.release());
  return {
    count,
    kept,
    heldMs,
    bytesEach,
    clientShare: renewing.clientUs / renewing.us,
    redisShare: renewing.redisUs / renewing.us,
  };
}

/** One client waits for `count` names that another holds, and takes a free lock now and then. */
async function names(deployment: Description, count: number): Promise<Names> {
  const { redis } = connect(deployment);
  const [holder, locks] = [openLocks(deployment), openLocks(deployment)];
  await inWaves(count, (i) => holder.getLock(`busy:${i}`).acquire(UNRENEWED));

  let joined = 0;
  locks.on('waiting', () => joined++);
  // A wait that ends, with the lock or with an error, ends this process and so the benchmark.
  for (let asked = 0; asked < count;) {
    times(WAVE, () => void locks.getLock(`busy:${asked++}`).withLock(() => assert.fail('Exclusion failed.')));
    await until(() => joined === asked, PATIENCE);
  }

  const delays: number[] = [];
  const waiting = await new Meter(redis).add(async () => {
    const end = performance.now() + NAMES_WATCHED_MS;
    const calls: Promise<unknown>[] = [];
    // A call does not wait for the one before it, or a stall would count only once.
    while (performance.now() < end) {
      const called = performance.now();
      calls.push(
        locks.getLock(`free:${calls.length}`).withLock(() => delays.push(performance.now() - called)),
      );
      await sleep(FREE_LOCK_EVERY_MS);
    }
    await Promise.all(calls);
  });
  return {
    count,
    redisShare: waiting.redisUs / waiting.us,
    medianDelayMs: median(delays),
    longestDelayMs: Math.max(...delays),
  };
}

/** The heap after each tenth of `count` acquisitions. Names are never used again, but some callers share one. */
async function heap(deployment: Description, count: number): Promise<Heap> {
  const locks = openLocks(deployment);
  const inside = new Set<string>();
  let started = 0;
  const loop = async (limit: number): Promise<void> => {
    while (started < limit) {
      const number = started++;
      const name = `name:${number % 16 === 1 ? number - 1 : number}`;
      await locks.getLock(name).withLock(async () => {
        assert(!inside.has(name), 'Exclusion failed.');
        inside.add(name);
        await nextTurn();
        inside.delete(name);
      });
    }
  };
  const bytes: number[] = [];
  for (let tenth = 1; tenth <= 10; tenth++) {
    await Promise.all(times(CALLERS, () => loop((count * tenth) / 10)));
    bytes.push(heapBytes());
  }
  return { count, bytes };
}

const methods = { queue, held, names, heap };

export type GrowthProcess = typeof methods;
answerCalls(methods);
