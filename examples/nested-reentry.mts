// A function that takes a lock can call another that takes the same lock. No handle is passed down.
import { Redis } from 'ioredis';
import { createLocks } from 'redis-baton';

const redis = new Redis(process.env.REDIS_URL ?? 'redis://127.0.0.1:6379');
const locks = createLocks({ redis });
const lock = locks.getFairLock('example:visits');

function countVisit() {
  return lock.withLock(async () => {
    const visits = Number(await redis.get('example:visits'));
    await redis.set('example:visits', visits + 1);
  });
}

await lock.withLock(async () => {
  console.log(`outer: hold count ${lock.getHoldCount()}`);

  await lock.withLock(async () => {
    const [inRedis] = await redis.hvals('lock:example:visits');
    console.log(`inner: hold count ${lock.getHoldCount()}, and Redis says ${inRedis}`);
  });

  // Parallel re-entries take turns, so none of them loses an update.
  await Promise.all(Array.from({ length: 10 }, countVisit));
  console.log(`ten parallel re-entries counted ${await redis.getdel('example:visits')} visits`);
});

console.log(`locked afterwards: ${await lock.isLocked()}`);

await locks.close();
redis.disconnect();
