// Random programs of nested and parallel calls, all of them awaited, in every call style.
import fc from 'fast-check';
import { createLocks, createMemoryLocks, synchronized } from 'redis-baton';
import { collect, nextTurn, range } from '../conformance/tools';
import { assertNoLeaks, startSingle } from '../support';

const SEED = Number(process.env.PROPERTY_SEED ?? 1);
const RUNS = Number(process.env.PROPERTY_RUNS ?? 300);
// Programs may deadlock, by taking locks in different orders. Every wait is aborted by then.
const RESCUE_MS = 25;
const ON_PURPOSE = new Error('on purpose');

async function inScope(take, lock, options, body) {
  if ((await lock[take](options)) === false) return;
  try {
    await body();
  } finally {
    await lock.unlock();
  }
}

async function inHandle(handle, body) {
  await using hold = handle;
  await hold?.run(body);
}

const STYLES = {
  withLock: (lock, options, body) => lock.withLock(body, options),
  tryWithLock: (lock, options, body) => lock.tryWithLock(body, options),
  acquire: async (lock, options, body) => inHandle(await lock.acquire(options), body),
  tryAcquire: async (lock, options, body) => inHandle(await lock.tryAcquire(options), body),
  lock: (...args) => inScope('lock', ...args),
  tryLock: (...args) => inScope('tryLock', ...args),
  ownScope: (lock, options, body, locks) => locks.runAsOwner(() => inScope('lock', lock, options, body)),
  untilEnd: (lock, options, body, locks) => locks.holdUntilEnd(() => lock.withLock(body, options)),
  synchronized: (lock, options, body) => synchronized(() => lock, options)(body, { kind: 'method' })(),
};

// What each takes: [name, weight], where the capacity is 2.
const KINDS = {
  a: [(locks) => locks.getLock('a'), ['a', 2]],
  fairA: [(locks) => locks.getFairLock('a'), ['a', 2]],
  readA: [(locks) => locks.getReadWriteLock('a').readLock, ['a', 0.001]],
  b: [(locks) => locks.getLock('b'), ['b', 2]],
  both: [(locks) => locks.getMultiLock(['a', 'b']), ['a', 2], ['b', 2]],
  permit: [(locks) => locks.getSemaphore('s', 2), ['s', 1]],
};

const rarely = (arbitrary) => fc.oneof({ weight: 4, arbitrary: fc.constant(undefined) }, arbitrary);
const call = (depth) =>
  fc.record({
    style: fc.constantFrom(...Object.keys(STYLES), 'lock', 'lock'),
    kind: fc.constantFrom(...Object.keys(KINDS), 'a', 'a'),
    startsAfter: fc.nat(4),
    dwells: fc.nat(4),
    waitMs: rarely(fc.nat(3)),
    abortsAfter: rarely(fc.nat(6)),
    reentrant: rarely(fc.constant(false)),
    throws: rarely(fc.constant(true)),
    inside: depth === 0 ? fc.constant([]) : steps(depth - 1),
  });
/** One after the other, each a list of parallel calls. */
const steps = (depth) => fc.array(fc.array(call(depth), { minLength: 1, maxLength: 3 }), { maxLength: 2 });

async function turns(count) {
  for (const _ of range(count)) await nextTurn();
}

async function run(locks, program, seen) {
  const rescue = AbortSignal.timeout(RESCUE_MS);
  const running = new Set();
  const problems = [];

  /** A body shares the weight of the bodies around it, so only the innermost on each name count. */
  function checkRoom(name) {
    const bodies = [...running].filter(({ takes }) => takes.has(name));
    const innermost = bodies.filter((body) => !bodies.some(({ around }) => around.includes(body)));
    const isRelated = (one, other) =>
      one === other || one.around.includes(other) || other.around.includes(one);
    const writer = bodies.find(
      (one) => one.takes.get(name) === 2 && bodies.some((other) => !isRelated(one, other)),
    );
    if (writer || innermost.reduce((sum, { takes }) => sum + takes.get(name), 0) > 2)
      problems.push(`overlap on ${name}`);
    if (bodies.length > 1) seen.nested++;
  }

  async function runCall(each, around, isLast) {
    const { style, kind, waitMs, abortsAfter, reentrant } = each;
    // Left out: a branch that calls lock() in the tick in which its later siblings start. They cannot be told from
    // functions that it calls. docs/ownership.md describes this.
    const startsAfter = /^(lock|tryLock)$/.test(style) && !isLast ? each.startsAfter || 1 : each.startsAfter;
    if (startsAfter > 0) await turns(startsAfter);
    const controller = new AbortController();
    if (abortsAfter !== undefined) void turns(abortsAfter).then(() => controller.abort(ON_PURPOSE));
    const [get, ...takes] = KINDS[kind];
    const body = async () => {
      const self = { takes: new Map(takes), around };
      running.add(self);
      for (const [name] of takes) checkRoom(name);
      await turns(each.dwells);
      await runSteps(each.inside, [...around, self]);
      running.delete(self);
      if (each.throws) throw ON_PURPOSE;
    };
    const options = { waitMs, reentrant, signal: AbortSignal.any([controller.signal, rescue]) };
    await STYLES[style](get(locks), options, body, locks).catch((error) => {
      const isRefusal =
        error.code === 'LOCK_USAGE' && /was asked for while|upgraded|stays so/.test(error.message);
      if (isRefusal) seen.refused++;
      else if (![ON_PURPOSE, rescue.reason].includes(error) && error.code !== 'LOCK_TIMEOUT')
        problems.push(error);
    });
  }

  async function runSteps(list, around) {
    for (const calls of list)
      await Promise.all(calls.map((each, i) => runCall(each, around, i === calls.length - 1)));
  }

  await locks.runAsOwner(() => runSteps(program, []));
  return problems;
}

async function checkPrograms(locks, numRuns) {
  const seen = { nested: 0, refused: 0 };
  const warnings = [];
  locks.on('warning', (warning) => warnings.push(warning));
  const property = fc.asyncProperty(steps(2), async (program) => {
    expect(await run(locks, program, seen)).toEqual([]);
    expect([await collect(locks.list()), warnings.splice(0)]).toEqual([[], []]);
  });
  await fc.assert(property, { seed: SEED, numRuns }).finally(() => locks.close({ drainMs: 0 }));
  expect(Math.min(seen.nested, seen.refused)).toBeGreaterThan(0);
}

test('in memory, no two bodies overlap and nothing stays held', () =>
  checkPrograms(createMemoryLocks(), RUNS));

test('on Redis, no two bodies overlap and nothing stays held', async () => {
  const single = await startSingle();
  await checkPrograms(createLocks({ redis: single.url }), Math.ceil(RUNS / 2));
  await assertNoLeaks(single);
  await single.stop();
});
