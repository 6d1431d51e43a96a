// A semaphore caps the calls in flight to an API, over all processes. A crashed caller's permits come back.
import { setTimeout as sleep } from 'node:timers/promises';
import { createLocks } from 'redis-baton';

// Stands for an API that allows three calls at a time.
const api = {
  inFlight: 0,
  peak: 0,
  answered: 0,
  async call() {
    this.peak = Math.max(this.peak, ++this.inFlight);
    await sleep(100);
    this.inFlight--;
    this.answered++;
  },
};

// Each client stands for another process.
async function worker() {
  const locks = createLocks({ redis: process.env.REDIS_URL ?? 'redis://127.0.0.1:6379' });
  const slots = locks.getSemaphore('example:api', 3);
  await Promise.all(Array.from({ length: 5 }, () => slots.withLock(() => api.call())));
  await locks.close();
}

await Promise.all([worker(), worker(), worker(), worker()]);
console.log(`${api.answered} calls from 4 workers, at most ${api.peak} at a time`);
