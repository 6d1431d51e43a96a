// The other process of a scenario (scenario.js). The test drives it with `worker.call(name, ...args)`.
const { AsyncLocalStorage } = require('node:async_hooks');
const { once } = require('node:events');
const { setImmediate: nextTurn } = require('node:timers/promises');
const { answerCalls, connect } = require('.');
const { createLocks } = require('redis-baton');

const { description, options } = JSON.parse(process.argv[2]);
const clients = connect(description);
const newClient = () =>
  createLocks({ ...clients.options, ...options })
    .on('warning', ({ code, message }) => process.send({ warning: code, message }))
    .on('lost', ({ error }) => process.send({ lost: error.reason }));
const locks = newClient();

const KINDS = {
  lock: (name) => locks.getFairLock(name),
  unfair: (name) => locks.getLock(name),
  read: (name) => locks.getReadWriteLock(name).readLock,
  semaphore: (name) => locks.getSemaphore(name, 3),
};
const storage = new AsyncLocalStorage();
const shutdown = new AbortController();
let hold;
let context;

function heapAfterCollection() {
  globalThis.gc();
  return process.memoryUsage().heapUsed;
}

/** From here on only the library can keep the process alive. */
function letGo() {
  clients.close();
  process.channel.unref();
}

answerCalls({
  async acquire(name, kind = 'lock', callOptions) {
    hold = await KINDS[kind](name).acquire(callOptions);
    return hold.token;
  },
  release: () => hold.release(),
  export: (leaseMs) => hold.export({ leaseMs }),
  resume: (text) =>
    locks.resume(text).then(
      (resumed) => (hold = resumed).token,
      ({ code }) => code,
    ),
  visit: (name, callOptions) => locks.getFairLock(name).withLock(({ token }) => token, callOptions),

  /** Redis cannot tell clients in one process from as many processes. */
  queueClients(name, count) {
    for (let i = 0; i < count; i++) void newClient().getFairLock(name).acquire();
  },

  /** Blocks the event loop from the first instant of the body. */
  block: (name, ms) =>
    locks.getFairLock(name).withLock(({ signal }) => {
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
      return { aborted: signal.aborted, leftAt: Date.now() };
    }),

  /** Takes the second lock inside the first, when the test sends a message. */
  nest: (first, second) =>
    locks.getFairLock(first).withLock(async () => {
      process.send({ holds: first });
      await once(process, 'message');
      await locks.getFairLock(second).withLock(() => {});
    }),

  hangInOnce: (name) =>
    locks.once(name, () => new Promise(() => process.send({ holds: name })), { keepMs: 600_000 }),

  holdUntilLost: (name) =>
    locks.getFairLock(name).withLock(async ({ signal }) => {
      process.send({ holds: name });
      await once(signal, 'abort');
    }),

  countDown: (name) => locks.getCountDownLatch(name).countDown(),
  waitForZero: (name) => locks.getCountDownLatch(name).wait(),

  letGo,
  async close(closeOptions) {
    await locks.close(closeOptions);
    letGo();
  },
  closeOnSigterm(closeOptions) {
    process.on('SIGTERM', () => void locks.close(closeOptions).then(letGo));
  },

  /** Gives the heap afterwards, and the least and the greatest token. */
  async useNames(first, count) {
    let next = first;
    let [least, greatest] = [Infinity, 0];
    const note = ({ token }) =>
      void ([least, greatest] = [Math.min(least, token), Math.max(greatest, token)]);
    const caller = async () => {
      while (next < first + count) await locks.getLock(`order:${next++}`).withLock(note);
    };
    await Promise.all(Array.from({ length: 256 }, caller));
    return { heap: heapAfterCollection(), least, greatest };
  },

  async holdMany(count) {
    locks.removeAllListeners('lost');
    await Promise.all(Array.from({ length: count }, (_, i) => locks.getLock(`held:${i}`).acquire()));
  },

  /** Gives the different codes that the calls fail with. */
  async timeOutMany(name, count) {
    const wait = () =>
      locks
        .getFairLock(name)
        .acquire({ waitMs: 1000 })
        .catch(({ code }) => code);
    return [...new Set(await Promise.all(Array.from({ length: count }, wait)))];
  },

  /** Both the signals that calls are given, and those of multi-locks that somebody listens to. */
  async signalsLeftAfterCalls(count) {
    const signals = [];
    for (let i = 0; i < count; i++) {
      const signal = AbortSignal.any([shutdown.signal, new AbortController().signal]);
      const listen = (multi) => {
        multi.signal.addEventListener('abort', () => {});
        signals.push(new WeakRef(signal), new WeakRef(multi.signal));
      };
      await locks.getMultiLock(['a', 'b']).withLock(listen, { signal });
    }
    await nextTurn();
    globalThis.gc();
    return signals.filter((signal) => signal.deref()).length;
  },

  /** A suspension moves the wall clock, and not the monotonic one. Gives whether the hold's signal has aborted. */
  lookAfterSuspension(ms) {
    const { now } = Date;
    Date.now = () => now() + ms;
    return hold.signal.aborted;
  },

  async visitInContext(name) {
    context = await storage.run({}, async () => {
      const lock = locks.getFairLock(name);
      await lock.withLock(() => lock.withLock(() => {}));
      return new WeakRef(storage.getStore());
    });
  },
  async contextIsCollected() {
    await nextTurn();
    globalThis.gc();
    return context.deref() === undefined;
  },
});
