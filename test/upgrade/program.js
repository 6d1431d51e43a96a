// An application that uses only the public API of whichever build of the library it is told to load.
// Each test opens a client of its own in it, and names that client in every call.
const { once } = require('node:events');
const { answerCalls, connect } = require('../support');

const { library, description } = JSON.parse(process.argv[2]);
const { createLocks } = require(library);
const servers = connect(description);
const clients = new Map();
const holds = [];

// A quorum has no fair lock.
const getFair = description.topology === 'quorum' ? 'getLock' : 'getFairLock';
const KINDS = {
  fair: (locks) => locks[getFair]('a'),
  relay: (locks) => locks.getLock('a'),
  read: (locks) => locks.getReadWriteLock('a').readLock,
  write: (locks) => locks.getReadWriteLock('a').writeLock,
  semaphore: (locks) => locks.getSemaphore('a', 3),
  multi: (locks) => locks.getMultiLock(['a', 'b']),
  second: (locks) => locks[getFair]('b'),
};
const lockOf = (prefix, kind) => KINDS[kind](clients.get(prefix));

/** Gives what the test needs to name a hold. */
const keep = (hold, end) => ({ index: holds.push({ hold, end }) - 1, token: hold.token });

answerCalls({
  open(prefix, label, options) {
    const locks = createLocks({ ...servers.options, prefix, label, ...options });
    clients.set(
      prefix,
      locks.on('warning', () => {}),
    );
  },
  close: (prefix) => clients.get(prefix).close({ drainMs: 0 }),

  async acquire(prefix, kind, options) {
    const hold = await lockOf(prefix, kind).acquire(options);
    return keep(hold, () => hold.release());
  },

  /** Stays inside one `withLock` for each of the kinds, each inside the one before. */
  nest: (prefix, kinds) =>
    new Promise((resolve, reject) => {
      const enter = ([kind, ...inner]) =>
        lockOf(prefix, kind).withLock((hold) =>
          inner.length > 0
            ? enter(inner)
            : new Promise((leave) => resolve(keep(hold, () => (leave(), left)))),
        );
      const left = enter(kinds);
      left.catch(reject);
    }),

  release: (_prefix, { index }) => holds[index].end(),

  exportHold: (_prefix, { index }) => holds[index].hold.export({ leaseMs: 600_000 }),

  async resume(prefix, text) {
    const hold = await clients.get(prefix).resume(text);
    return keep(hold, () => hold.release());
  },

  latch: (prefix, method, ...args) =>
    clients
      .get(prefix)
      .getCountDownLatch('a')
      [method](...args),

  async lossOf(_prefix, { index }) {
    const { signal } = holds[index].hold;
    if (!signal.aborted) await once(signal, 'abort');
    return signal.reason.reason;
  },

  isBusy: async (prefix, kind, options) =>
    !(await lockOf(prefix, kind).tryWithLock(() => {}, options)).acquired,
  inspect: (prefix, kind) => lockOf(prefix, kind).inspect(),
  forceUnlock: (prefix, kind) => lockOf(prefix, kind).forceUnlock(),
  availablePermits: (prefix) => lockOf(prefix, 'semaphore').availablePermits(),

  async list(prefix) {
    const names = [];
    for await (const { name } of clients.get(prefix).list()) names.push(name);
    return names.sort((a, b) => a.localeCompare(b));
  },

  /** Each caller writes into the prefix's diary when it enters and when it leaves. */
  async contend(prefix, kind, callers, turns) {
    const note = (...entry) => servers.redis.rpush(`diary:${prefix}`, JSON.stringify(entry));
    const caller = async () => {
      for (let turn = 0; turn < turns; turn++) {
        await lockOf(prefix, kind).withLock(async ({ token }) => {
          await note('enter', token);
          await note('leave', token);
        });
      }
    };
    await Promise.all(Array.from({ length: callers }, caller));
  },

  once: (prefix, keepMs) => clients.get(prefix).once('a', () => 'done', { keepMs }),

  /** Stays inside the job. Releasing it makes it succeed. */
  beginOnce: (prefix, keepMs) =>
    new Promise((resolve, reject) => {
      const job = (hold) => new Promise((finish) => resolve(keep(hold, () => (finish(), ran))));
      const ran = clients.get(prefix).once('a', job, { keepMs });
      ran.catch(reject);
    }),
});
