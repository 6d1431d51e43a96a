// A fair lock serves its waiters in the order in which they reached Redis, whichever process they are in.
import { createLocks } from 'redis-baton';

const redis = process.env.REDIS_URL ?? 'redis://127.0.0.1:6379';

const opener = createLocks({ redis });
const counter = opener.getFairLock('example:counter');
const closed = await counter.acquire();

// Each client stands for another process. The label shows in inspect().
const visits = [];
for (const label of ['first', 'second', 'third', 'fourth']) {
  const locks = createLocks({ redis, label });
  const queued = new Promise((resolve) => locks.on('waiting', resolve));
  const served = locks.getFairLock('example:counter').withLock(async () => console.log(`serving ${label}`));
  visits.push(served.finally(() => locks.close()));
  await queued;
}

const { waiters } = await counter.inspect();
console.log(`queue: ${waiters.map(({ label }) => label).join(', ')}`);

// A release hands the lock straight to the head of the queue.
await closed.release();
await Promise.all(visits);
await opener.close();
