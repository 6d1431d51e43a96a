// Every instance has the same schedule, and one of them should run the job. A plain lock is not enough: a short
// job is over before the instance with the slowest clock tries. `once` keeps the name taken for keepMs.
import { setTimeout as sleep } from 'node:timers/promises';
import { createLocks } from 'redis-baton';

async function instance(name: string, clockSkewMs: number) {
  const locks = createLocks({ redis: process.env.REDIS_URL ?? 'redis://127.0.0.1:6379' });
  await sleep(clockSkewMs);

  // In a real program, this is the callback of your scheduler, and the tick is the time it was due.
  for (const tick of ['09:00', '09:01', '09:02']) {
    const { ran } = await locks.once(`example:digest:${tick}`, async () => 'sent', { keepMs: 3000 });
    console.log(`${tick} instance ${name} ${ran ? 'sent the digest' : 'skipped it'}`);
    await sleep(300);
  }

  await locks.close();
}

await Promise.all([instance('a', 0), instance('b', 50), instance('c', 100)]);
