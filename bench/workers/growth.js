// The process that the growth suite puts under load. Needs --expose-gc.
const assert = require('node:assert');
const { setImmediate: nextTurn, setTimeout: sleep } = require('node:timers/promises');
const { answerCalls, connect, until } = require('../../test/support');
const { HEARTBEAT_MS } = require('../../dist/stores/store');
const { openLocks } = require('./contenders');

// Each has a heartbeat of its own, and hands over to the next through pub/sub.
const CLIENTS = 8;
const HAND_OVERS = 2000;
const CANCELLATIONS = 600;
const CANCELLED_AT_A_TIME = 20;
const WAVE = 1000;
const CALLERS = 256;
const WATCHDOG_MS = 30_000;
const PATIENCE = { timeoutMs: 120_000, intervalMs: 1 };

const times = (count, make) => Array.from({ length: count }, (_, i) => make(i));

function heapBytes() {
  globalThis.gc();
  return process.memoryUsage().heapUsed;
}

/** Adds up the cost of the steps it is given. */
class Meter {
  us = 0;
  clientUs = 0;
  redisUs = 0;
  scripts = 0;
  #redis;

  constructor(redis) {
    this.#redis = redis;
  }

  async add(step) {
    await this.#redis.config('RESETSTAT');
    const started = performance.now();
    const cpuAtStart = process.cpuUsage();
    await step();
    const { user, system } = process.cpuUsage(cpuAtStart);
    this.us += 1000 * (performance.now() - started);
    this.clientUs += user + system;
    const stats = await this.#redis.info('commandstats');
    for (const [, calls, us] of stats.matchAll(/cmdstat_eval\w*:calls=(\d+),usec=(\d+)/g)) {
      this.scripts += Number(calls);
      this.redisUs += Number(us);
    }
    return this;
  }

  per(name, count) {
    return Object.fromEntries(
      ['us', 'clientUs', 'redisUs'].map((key) => [`${name}.${key}`, this[key] / count]),
    );
  }
}

/** The cost of a heartbeat, a cancellation and a hand-over while `size` callers wait for one fair lock. */
async function queue(deployment, size, { heartbeats }) {
  const { redis, close } = connect(deployment);
  const [holder, ...clients] = times(1 + CLIENTS, () => openLocks(deployment));
  let joined = 0;
  let asked = 0;
  for (const locks of clients) locks.on('waiting', () => joined++);

  let turns = 0;
  let inside = 0;
  let finish;
  const handedOver = new Promise((resolve) => (finish = resolve));
  const body = async () => {
    assert.equal(++inside, 1, 'Exclusion failed.');
    await nextTurn();
    inside--;
    if (++turns === HAND_OVERS) finish();
  };
  // A waiter that has had its turn joins again, so the queue keeps its length.
  const startWaiter = (i) => {
    const controller = new AbortController();
    const { signal } = controller;
    const lock = clients[i % CLIENTS].getFairLock('queue');
    const loop = async () => {
      for (;;) await lock.withLock(body, { signal });
    };
    const ended = loop().catch((error) => assert.equal(error, signal.reason));
    asked++;
    return () => {
      controller.abort();
      return ended;
    };
  };

  // A fixed lease, so that no renewal is taken for a heartbeat.
  const hold = await holder.getFairLock('queue').acquire({ leaseMs: 600_000 });
  const cancels = [];
  for (let i = 0; i < size; i++) {
    cancels.push(startWaiter(i));
    // Callers of one tick would stand together in the queue, and hand over within their client.
    await nextTurn();
  }
  await until(() => joined === asked, PATIENCE);

  globalThis.gc();
  const heartbeat = await new Meter(redis).add(() => sleep(heartbeats * HEARTBEAT_MS));

  const cancellation = new Meter(redis);
  for (let done = 0; done < CANCELLATIONS; done += CANCELLED_AT_A_TIME) {
    // A prime stride reaches all parts of the queue.
    const places = times(CANCELLED_AT_A_TIME, (i) => ((done + i) * 7919) % size);
    await cancellation.add(async () => {
      for (const place of places) await cancels[place]();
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
async function held(deployment, count) {
  const { redis } = connect(deployment);
  const locks = openLocks(deployment);
  await locks.getLock('first').withLock(() => {});
  const inWaves = async (step) => {
    for (let first = 0; first < count; first += WAVE) await Promise.all(times(WAVE, (i) => step(first + i)));
  };

  const holds = times(count, () => undefined);
  const heapAtStart = heapBytes();
  await inWaves(async (i) => (holds[i] = await locks.getLock(`held:${i}`).acquire()));
  const heldMs = WATCHDOG_MS + 1000;
  const renewing = await new Meter(redis).add(() => sleep(heldMs));
  const bytesEach = (heapBytes() - heapAtStart) / count;

  let kept = 0;
  const rival = openLocks(deployment);
  await inWaves(async (i) => {
    const intruder = await rival.getLock(`held:${i}`).tryAcquire();
    assert(!intruder || holds[i].signal.aborted, 'Exclusion failed.');
    if (!holds[i].signal.aborted) kept++;
  });
  await inWaves((i) => holds[i].signal.aborted || holds[i].release());
  return {
    count,
    kept,
    heldMs,
    bytesEach,
    clientShare: renewing.clientUs / renewing.us,
    redisShare: renewing.redisUs / renewing.us,
  };
}

/** The heap after each tenth of `count` acquisitions. Names are never used again, but some callers share one. */
async function heap(deployment, count) {
  const locks = openLocks(deployment);
  const inside = new Set();
  let started = 0;
  const loop = async (limit) => {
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
  const bytes = [];
  for (let tenth = 1; tenth <= 10; tenth++) {
    await Promise.all(times(CALLERS, () => loop((count * tenth) / 10)));
    bytes.push(heapBytes());
  }
  return { count, bytes };
}

answerCalls({ queue, held, heap });
