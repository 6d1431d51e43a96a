import { Cluster, Redis } from 'ioredis';
import { createLocks, createMemoryLocks } from 'redis-baton';
import { nothing } from '../conformance/tools';
import { assertNoLeaks, startSingle } from '../support';

const MAX = 2 ** 31 - 1;

let single, locks, connections;
const connectionsSoFar = async () => (await single.server.info('stats')).total_connections_received;

beforeAll(async () => {
  single = await startSingle();
  connections = await connectionsSoFar();
});
afterAll(() => single.stop());
beforeEach(() => {
  locks = createLocks({ redis: single.url });
});
afterEach(async () => {
  await locks.close();
  await assertNoLeaks(single);
  // Every refusal comes before any request.
  expect(await connectionsSoFar()).toBe(connections);
});

function expectThrow(call, type, message) {
  expect(call).toThrow(type);
  expect(call).toThrow(message);
}

/** An asynchronous method must reject, not throw. */
async function expectRejection(promise, type, message) {
  await expect(promise).rejects.toThrow(type);
  await expect(promise).rejects.toThrow(message);
}

const BAD_DURATIONS = [
  [-1, RangeError],
  [1.5, RangeError],
  [NaN, RangeError],
  [Infinity, RangeError],
  [MAX + 1, RangeError],
  ['1000', TypeError],
  [1000n, TypeError],
];

test.each([
  ['empty', '', RangeError, '1 to 1024 bytes'],
  ['1,025 bytes long', 'x'.repeat(1025), RangeError, 'got 1025'],
  ['long only in bytes', '锁'.repeat(342), RangeError, 'got 1026'],
  ['half a surrogate pair', 'a\ud83d', RangeError, 'Unicode'],
  ['like a helper key', '~baton:token', RangeError, '~baton:'],
  ['missing', undefined, TypeError, 'must be a string; got undefined'],
  ['a number', 42, TypeError, 'must be a string; got 42'],
  ['a Buffer', Buffer.from('a'), TypeError, 'must be a string'],
  ['a symbol', Symbol('a'), TypeError, 'must be a string'],
])('a name that is %s is refused by every kind', async (_, name, type, message) => {
  for (const get of ['getLock', 'getFairLock', 'getReadWriteLock', 'getSemaphore'])
    expectThrow(() => locks[get](name, 1), type, message);
  expectThrow(() => locks.getMultiLock(['a', name]), type, message);
  await expectRejection(locks.once(name, nothing, { keepMs: 1 }), type, message);
});

describe('the options of a call', () => {
  async function expectRefused(options, type, message) {
    for (const lock of [locks.getLock('a'), locks.getMultiLock(['a', 'b'])]) {
      for (const method of ['withLock', 'tryWithLock'])
        await expectRejection(lock[method](nothing, options), type, message);
      for (const method of ['acquire', 'tryAcquire', 'lock', 'tryLock'])
        await locks.runAsOwner(() => expectRejection(lock[method](options), type, message));
    }
  }

  test.each(BAD_DURATIONS)('refuse the duration %p, by its name', async (ms, type) => {
    if (ms !== Infinity) {
      await expectRefused({ waitMs: ms }, type, /^waitMs .*milliseconds/);
      await expectRefused({ maxHoldMs: ms }, type, /^maxHoldMs .*milliseconds/);
      expectThrow(() => createMemoryLocks({ maxHoldMs: ms }), type, /^maxHoldMs/);
    }
    await expectRefused({ leaseMs: ms }, type, /^leaseMs .*milliseconds/);
    await expectRejection(locks.once('a', nothing, { keepMs: ms }), type, /^keepMs/);
    await expectRejection(locks.close({ drainMs: ms }), type, /^drainMs/);
  });

  test.each([
    ['a lease of 0', { leaseMs: 0 }, RangeError, 'leaseMs'],
    ['a wait of null', { waitMs: null }, TypeError, 'waitMs'],
    ['an unknown option', { timeout: 5 }, TypeError, /'timeout'.*waitMs, leaseMs, signal/],
    ['text for reentrant', { reentrant: 'no' }, TypeError, 'true or false'],
    ['an empty label', { label: '' }, RangeError, 'label'],
    ['permits on a lock', { permits: 1 }, TypeError, 'permits'],
    ['a controller for a signal', { signal: new AbortController() }, TypeError, 'AbortSignal'],
    ['a bare number, as in Redisson', 5000, TypeError, /object.*waitMs/],
    ['a bare signal', new AbortController().signal, TypeError, /object.*signal/],
    ['null', null, TypeError, 'object'],
    ['an array', [], TypeError, 'object'],
  ])('refuse %s', (_, options, type, message) => expectRefused(options, type, message));

  test('of once and close are checked too', async () => {
    await expectRejection(locks.once('job', nothing), TypeError, 'keepMs');
    await expectRejection(locks.once('job', nothing, { keepMs: 1, waitMs: 1 }), TypeError, 'waitMs');
    await expectRejection(locks.close({ drain: 1 }), TypeError, 'drainMs');
    await expectRejection(locks.close(1000), TypeError, 'drainMs');
  });
});

test('a body that is no function, such as a promise that is already running, is refused', async () => {
  for (const body of [undefined, Promise.resolve(), { waitMs: 1 }]) {
    await expectRejection(locks.getLock('a').withLock(body), TypeError, 'withLock needs a function');
    await expectRejection(locks.getLock('a').tryWithLock(body), TypeError, 'tryWithLock needs a function');
    await expectRejection(locks.runAsOwner(body), TypeError, 'runAsOwner needs a function');
    await expectRejection(locks.once('a', body, { keepMs: 1 }), TypeError, 'once needs a function');
    expectThrow(() => locks.detach(body), TypeError, 'detach needs a function');
  }
});

test('a semaphore needs a whole, positive capacity, and requests that fit it', async () => {
  for (const permits of [0, -1, 1.5, NaN, MAX + 1])
    expectThrow(() => locks.getSemaphore('a', permits), RangeError, 'permits');
  expectThrow(() => locks.getSemaphore('a'), TypeError, 'permits');
  for (const permits of [0, -1, 4])
    await expectRejection(locks.getSemaphore('a', 3).acquire({ permits }), RangeError, /permits.* 1 to 3/);
});

test('a multi-lock needs 1 to 1,000 compatible members of its own client', async () => {
  const names = Array.from({ length: 1001 }, (_, i) => `n${i}`);
  const other = createMemoryLocks();
  expectThrow(() => locks.getMultiLock([]), RangeError, '1 to 1000');
  expectThrow(() => locks.getMultiLock(names), RangeError, 'got 1001');
  expectThrow(() => locks.getMultiLock('ab'), TypeError, 'array');
  expectThrow(() => locks.getMultiLock([locks.getReadWriteLock('a')]), TypeError, 'string');
  expect(() => locks.getMultiLock([other.getLock('a')])).toThrow('another client');
  expect(() => locks.getMultiLock(['a', locks.getSemaphore('a', 2)])).toThrow('as a semaphore');
  await other.close();
});

test('a pattern must be text', () => {
  expectThrow(() => locks.list(/goods/), TypeError, 'pattern');
  expectThrow(() => locks.list(''), RangeError, 'pattern');
});

test('a handle refuses bad arguments, and stays held', async () => {
  const memory = createMemoryLocks();
  const hold = await memory.getLock('a').acquire();
  for (const [ms, type] of [...BAD_DURATIONS, [0, RangeError], [undefined, TypeError]])
    await expectRejection(hold.extend(ms), type, 'extend');
  await expectRejection(hold.run(), TypeError, 'run needs a function');
  await hold.release();
  await memory.close();
});

test('the limits themselves are accepted, as are options that are undefined', async () => {
  const memory = createMemoryLocks({ watchdogMs: MAX, label: 'x'.repeat(256) });
  const lock = memory.getSemaphore('x'.repeat(1024), MAX);
  const hold = await lock.acquire({ waitMs: undefined, leaseMs: undefined, signal: undefined, permits: MAX });
  const waiter = lock.withLock(() => 'entered', { waitMs: MAX, leaseMs: MAX });
  await new Promise((resolve) => setTimeout(resolve, 10));
  await hold.release();
  expect(await waiter).toBe('entered');
  await memory.close({ drainMs: MAX });
});

describe('createLocks', () => {
  const lazy = () => new Redis({ ...single.server.options, lazyConnect: true });

  test.each(BAD_DURATIONS)('refuses the duration %p', (ms, type) => {
    for (const option of ['watchdogMs', 'unavailableMs'])
      expectThrow(() => createLocks({ redis: single.url, [option]: ms }), type, option);
    expectThrow(() => createMemoryLocks({ watchdogMs: ms }), type, 'watchdogMs');
  });

  test.each([
    [{ watchdogMs: 99 }, RangeError, /watchdogMs.* 100 /],
    [{ unavailableMs: 0 }, RangeError, 'unavailableMs'],
    [{ replicas: -1 }, RangeError, 'replicas'],
    [{ replicas: true }, TypeError, 'replicas'],
    [{ prefix: 1 }, TypeError, 'prefix'],
    [{ label: '' }, RangeError, 'label'],
    [{ redisson: 'yes' }, TypeError, 'redisson'],
    [{ ttl: 1000 }, TypeError, /'ttl'.*watchdogMs/],
  ])('refuses %j', (options, type, message) => {
    expectThrow(() => createLocks({ redis: single.url, ...options }), type, message);
  });

  test('shows how to pass a client or URL that was given bare', () => {
    for (const bare of [single.url, lazy()])
      expectThrow(() => createLocks(bare), TypeError, 'createLocks({ redis })');
    expectThrow(() => createLocks(), TypeError, 'redis');
  });

  test.each([
    ['nothing', undefined],
    ['a port', 1],
    ['options that name no server', { host: undefined, password: 'hunter2' }],
    [
      'a client shaped like that of node-redis',
      { duplicate() {}, evalSha() {}, isOpen: true, options: { password: 'hunter2' } },
    ],
    ['a promise', Promise.resolve()],
    ['the class', Redis],
  ])('never falls back to memory, or shows a password, when redis is %s', (_, redis) => {
    expectThrow(() => createLocks({ redis }), TypeError, /^redis must be an ioredis(?![^]*hunter2)/);
  });

  test('refuses a quorum that is too small, names a server twice, or is mixed with redis', () => {
    const { url } = single;
    expectThrow(() => createLocks({ quorum: url }), TypeError, 'array');
    expectThrow(() => createLocks({ quorum: [url, url] }), RangeError, 'at least 3');
    expectThrow(() => createLocks({ quorum: [url, `${url}/1`, lazy()] }), RangeError, 'twice');
    expectThrow(() => createLocks({ quorum: [url, url, {}] }), TypeError, 'ioredis');
    expectThrow(() => createLocks({ quorum: [url, url, url], redis: url }), TypeError, 'combined');
    expectThrow(() => createLocks({ quorum: [url, url, url], redisson: true }), TypeError, 'combined');
  });

  test('refuses a Cluster prefix with half a hash tag', () => {
    const redis = new Cluster([single.server.options], { lazyConnect: true });
    expectThrow(() => createLocks({ redis, prefix: 'app{' }), RangeError, 'hash tag');
  });

  test('createMemoryLocks refuses a server', () => {
    expectThrow(() => createMemoryLocks({ redis: single.url }), TypeError, "'redis'");
  });
});

test('a generator is refused as a body, which would run after the release', async () => {
  const lock = locks.getLock('a');
  for (const body of [function* () {}, async function* () {}]) {
    const calls = [
      lock.withLock(body),
      lock.tryWithLock(body),
      locks.runAsOwner(body),
      locks.once('a', body, { keepMs: 1 }),
    ];
    await Promise.all(calls.map((call) => expectRejection(call, TypeError, 'generator')));
    const memory = createMemoryLocks();
    await expectRejection(
      memory.getLock('a').withLock(() => body()),
      TypeError,
      'generator',
    );
    expect(await memory.getLock('a').isLocked()).toBe(false);
    await memory.close();
  }
});

test('an argument that a method does not take is refused, not ignored', async () => {
  const extra = { leaseMs: 1 };
  const semaphore = locks.getSemaphore('a', 2);
  const takes = (target, methods) => Object.entries(methods).map(([method, args]) => [target, method, args]);
  for (const [target, method, args] of [
    ...takes(locks, {
      getLock: ['a'],
      getFairLock: ['a'],
      getReadWriteLock: ['a'],
      getSemaphore: ['a', 1],
      getMultiLock: [['a']],
    }),
    ...takes(locks, {
      once: ['a', nothing, { keepMs: 1 }],
      runAsOwner: [nothing],
      detach: [nothing],
      list: ['*'],
      close: [{}],
    }),
    ...takes(semaphore, {
      withLock: [nothing, {}],
      tryWithLock: [nothing, {}],
      acquire: [{}],
      tryAcquire: [{}],
    }),
    ...takes(semaphore, {
      lock: [{}],
      tryLock: [{}],
      unlock: [],
      forceUnlock: [{}],
      inspect: [],
      availablePermits: [],
    }),
    ...takes(semaphore, { isLocked: [], remainingLeaseMs: [], getHoldCount: [], isHeldByCurrentOwner: [] }),
  ]) {
    await expectRejection(
      (async () => target[method](...args, extra))(),
      TypeError,
      `${method} was given an argument`,
    );
  }
});

test('forceUnlock takes nothing but a real token, and none for a multi-lock', async () => {
  for (const options of [{ token: undefined }, { token: null }, { token: '17' }, { holder: 1 }, 17])
    await expectRejection(locks.getLock('a').forceUnlock(options), TypeError, 'token');
  await expect(locks.getMultiLock(['a', 'b']).forceUnlock({ token: 17 })).rejects.toThrow('one by one');
});

test('each option is read once, so that a getter cannot change it after the check', async () => {
  const memory = createMemoryLocks();
  const values = {
    waitMs: 5,
    leaseMs: 60_000,
    permits: 2,
    reentrant: true,
    signal: new AbortController().signal,
  };
  const reads = [];
  const options = new Proxy(values, {
    get: (_, key) => (Object.hasOwn(values, key) && reads.push(key), values[key]),
  });
  await memory.getSemaphore('a', 3).withLock(nothing, options);
  expect(reads.map(String).sort()).toEqual(Object.keys(values).sort());
  await memory.close();
});
