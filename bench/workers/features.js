// The rows of the width suite, in the shape of contenders.js, with these additions:
//
//   topology   the deployment; one server by default
//   admits     how many may hold one name at once; 1 by default
//   queues     also measured with all callers on one name
//   hold.rival what must stay out while it is held, if not itself
const { CONTENDERS, openLocks } = require('./contenders');

const PERMITS = 4;

const feature = (label, holdOn, traits) => ({
  label,
  ours: true,
  open: (deployment) => holdOn(openLocks(deployment)),
  ...traits,
});

const withLock = (locks) => (name, body) => locks.getLock(name).withLock(body);
const write = (locks) => (name, body) => locks.getReadWriteLock(name).writeLock.withLock(body);

const reentry = (depth) => (locks) => (name, body) => {
  const lock = locks.getLock(name);
  const enter = (left) => lock.withLock(left === 0 ? body : () => enter(left - 1));
  return enter(depth);
};

const multi = (size) => (locks) => (name, body) =>
  locks.getMultiLock(Array.from({ length: size }, (_, i) => `${name}:${i}`)).withLock(body);

const FEATURES = {
  withLock: feature('withLock', withLock, { queues: true }),
  leaseMs: feature(
    'withLock, fixed lease',
    (locks) => (name, body) => locks.getLock(name).withLock(body, { leaseMs: 30_000 }),
  ),
  tryWithLock: feature('tryWithLock', (locks) => (name, body) => locks.getLock(name).tryWithLock(body)),
  acquire: feature('acquire, release', (locks) => async (name, body) => {
    const hold = await locks.getLock(name).acquire();
    await body();
    await hold.release();
  }),
  lock: feature(
    'lock, unlock in runAsOwner',
    (locks) => (name, body) =>
      locks.runAsOwner(async () => {
        const lock = locks.getLock(name);
        await lock.lock();
        await body();
        await lock.unlock();
      }),
  ),
  'reentry-1': feature('Re-entry, depth 1', reentry(1)),
  'reentry-100': feature('Re-entry, depth 100', reentry(100)),
  read: feature(
    'Read lock',
    (locks) =>
      Object.assign((name, body) => locks.getReadWriteLock(name).readLock.withLock(body), {
        rival: write(locks),
      }),
    { admits: Infinity, queues: true },
  ),
  write: feature('Write lock', write, { queues: true }),
  semaphore: feature(
    `Semaphore of ${PERMITS}`,
    (locks) => (name, body) => locks.getSemaphore(name, PERMITS).withLock(body),
    { admits: PERMITS, queues: true },
  ),
  'multi-2': feature('Multi-lock of 2', multi(2), { queues: true }),
  'multi-100': feature('Multi-lock of 100', multi(100)),
  once: feature('once', (locks) => {
    // A name that is kept cannot be used again, so only the two calls of the exclusion probe share one.
    let calls = 0;
    const hold = (name, body) => locks.once(`${name}:${++calls}`, body, { keepMs: 100 });
    hold.rival = (name, body) => locks.once(`${name}:${calls}`, body, { keepMs: 100 });
    return hold;
  }),
  memory: {
    label: 'Memory store',
    ours: true,
    queues: true,
    open: () => withLock(require('../../dist').createMemoryLocks()),
  },
  'async-mutex': {
    label: 'async-mutex (peer)',
    package: 'async-mutex',
    queues: true,
    open() {
      const { Mutex } = require('async-mutex');
      const mutexes = new Map();
      return (name, body) => {
        if (!mutexes.has(name)) mutexes.set(name, new Mutex());
        return mutexes.get(name).runExclusive(body);
      };
    },
  },
  cluster: feature('Cluster of 3', withLock, { topology: 'cluster', queues: true }),
  replicas: feature('One replica, confirmed', withLock, { topology: 'replicated', queues: true }),
  quorum: feature('Quorum of 3', withLock, { topology: 'quorum', queues: true }),
  'redlock-quorum': { ...CONTENDERS.redlock, label: 'redlock on 3 (peer)', topology: 'quorum', queues: true },
};

module.exports = { FEATURES };
