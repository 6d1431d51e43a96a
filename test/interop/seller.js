// A Node process that does what java/src/Sale.java does, with any number of callers.
const { answerCalls, connect } = require('../support');
const { setTimeout: sleep } = require('node:timers/promises');
const { createLocks } = require('redis-baton');

async function sellOut(lock, redis, { stockKey, holdMs }) {
  const result = { units: [], longestWaitMs: 0 };
  for (let soldOut = false; !soldOut;) {
    const askedAt = performance.now();
    soldOut = await lock.withLock(async () => {
      result.longestWaitMs = Math.max(result.longestWaitMs, performance.now() - askedAt);
      const left = Number(await redis.get(stockKey));
      if (left === 0) return true;
      if (holdMs > 0) await sleep(holdMs);
      await redis.set(stockKey, left - 1);
      result.units.push(left);
      return false;
    });
  }
  return result;
}

answerCalls({
  /** Joins the queue and stays there. */
  wait(description, name) {
    void createLocks({ ...connect(description).options, redisson: true })
      .getFairLock(name)
      .acquire();
  },

  async sell(description, getter, name, callers, plan) {
    const clients = connect(description);
    const locks = createLocks({ ...clients.options, redisson: true });
    try {
      const lock = getter === 'writeLock' ? locks.getReadWriteLock(name).writeLock : locks[getter](name);
      return await Promise.all(Array.from({ length: callers }, () => sellOut(lock, clients.redis, plan)));
    } finally {
      await locks.close();
      clients.close();
    }
  },
});
