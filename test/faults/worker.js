// A process with one client and many callers. Started by fleet.js.
const { basename } = require('node:path');
const { setImmediate: nextTurn } = require('node:timers/promises');
const { answerCalls, connect, until } = require('../support');
const { DEFECTS } = require('./defects');
const { requireWith } = require('./plant');

const { description, storeDescription, historyPath, seed, defect, focus } = JSON.parse(process.argv[2]);
const { createLocks } = defect ? requireWith(DEFECTS[defect].edits) : require('redis-baton');

const { Caller } = require('./caller');
const { fencedStore } = require('./fenced-store');
const { now } = require('./history');
const { randomStream } = require('./random');
const { Recorder } = require('./recorder');
const { poolsFor, WATCHDOG_MS } = require('./resources');

const clients = connect(description, { lazyConnect: true }, { lazyConnect: true });
const store = connect(storeDescription, { enableAutoPipelining: true });
const locks = createLocks({ ...clients.options, watchdogMs: WATCHDOG_MS });
locks.on('warning', ({ code, message }) => code === 'RELEASE_FAILED' || console.log(now(), message));

const shared = {
  locks,
  ordered: description.topology !== 'quorum',
  recorder: new Recorder(historyPath, locks),
  fenced: fencedStore(store.redis),
};
const callers = poolsFor(focus).flatMap((pool, p) =>
  Array.from({ length: pool.callers }, (_, c) => new Caller(shared, pool, randomStream(seed, p, c))),
);

let stopping = false;
const loops = callers.map(async (caller) => {
  while (!stopping) await caller.step().then(() => nextTurn());
});

answerCalls({
  ready() {},

  block(ms) {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
  },

  /** Resolves once every caller has got a lock again. */
  async progress(timeoutMs) {
    const before = callers.map(({ entries }) => entries);
    const stuck = () => callers.filter(({ entries }, i) => entries === before[i]);
    await until(() => stuck().length === 0, { timeoutMs }).catch(() => {
      const pools = stuck().map(({ pool }) => pool.label);
      throw new Error(
        `${basename(historyPath)}: callers got no lock in ${timeoutMs} ms: ${pools.join(', ')}`,
      );
    });
  },

  async stop() {
    stopping = true;
    await Promise.all(loops);
  },

  /** After this the process must end by itself. */
  async close() {
    await locks.close();
    clients.close();
    store.close();
    setImmediate(() => process.disconnect());
  },
});
