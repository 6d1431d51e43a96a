// Waits for a condition instead of sleeping.
//
//   const value = await until(() => queue.length === 3);
//   await until(async () => expect(await redis.hvals(key)).toEqual(['2']) ?? true, { timeoutMs: 2000 });
//
// Resolves with the first truthy result. A throw counts as "not yet", and the last one is reported.
const { setTimeout: sleep } = require('node:timers/promises');

async function until(condition, { timeoutMs = 20_000, intervalMs = 10, what = String(condition) } = {}) {
  const deadline = performance.now() + timeoutMs;
  for (;;) {
    // Read first, so that a stalled process still gets one more look.
    const late = performance.now() > deadline;
    let cause;
    try {
      const value = await condition();
      if (value) return value;
    } catch (error) {
      cause = error;
    }
    if (late) {
      throw new Error(`Waited ${timeoutMs} ms for ${what}${cause ? `: ${cause.message}` : ''}`, { cause });
    }
    await sleep(intervalMs);
  }
}

module.exports = { until };
