// Without leaseMs, the watchdog renews the lease for as long as the work lasts. With it, the lease just ends.
import { setTimeout as sleep } from 'node:timers/promises';
import { createLocks, LockLostError } from 'redis-baton';

// The default is 30 s. It is how long the others wait if this process dies.
const locks = createLocks({ redis: process.env.REDIS_URL ?? 'redis://127.0.0.1:6379', watchdogMs: 1500 });
const lock = locks.getLock('example:report');

await lock.withLock(async ({ signal }) => {
  for (const second of [1, 2, 3]) {
    await sleep(1000, undefined, { signal });
    console.log(
      `watchdog: after ${second} s, ${await lock.remainingLeaseMs()} ms of a 1500 ms lease are left`,
    );
  }
});

try {
  await lock.withLock(
    async ({ signal }) => {
      signal.addEventListener('abort', () => console.log('fixed lease: the signal says stop'));
      await sleep(1500);
    },
    { leaseMs: 1000 },
  );
} catch (error) {
  if (!(error instanceof LockLostError)) throw error;
  console.log(`fixed lease: withLock rejects with ${error.name}`);
}

await locks.close();
