// A process that repeats one call, and says how many bytes stay behind for each.
const { setImmediate: nextTurn } = require('node:timers/promises');
const { answerCalls, connect } = require('../support');
const { createLocks } = require('redis-baton');

const locks = createLocks(connect(JSON.parse(process.argv[2])).options);
const COUNT = 2000;

async function heapAfter(call) {
  for (let i = 0; i < COUNT; i++) await call(i);
  await nextTurn();
  globalThis.gc();
  return process.memoryUsage().heapUsed;
}

/** The first round pays for compiling the code. */
async function bytesKeptBy(call) {
  const before = await heapAfter(call);
  return ((await heapAfter(call)) - before) / COUNT;
}

const lock = locks.getLock('a');
const underOneHold = (call) => lock.withLock(() => bytesKeptBy(call));

answerCalls({
  holdUntilEnd: () => underOneHold(() => locks.holdUntilEnd(() => lock.withLock(() => {}))),
  multiLock: () => underOneHold(() => locks.getMultiLock(['a', 'b']).withLock(({ signal }) => signal)),
  multiLockHandle: () =>
    underOneHold(async () => {
      const { signal, release } = await locks.getMultiLock(['a', 'b']).acquire();
      await release();
      return signal;
    }),
  async refusals(name) {
    const codes = new Set();
    const refuse = () => locks.getLock(name).withLock(() => codes.add('ran'));
    const bytes = await bytesKeptBy(() => refuse().catch(({ code }) => codes.add(code)));
    return { bytes, codes: [...codes] };
  },
});
