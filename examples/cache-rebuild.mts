// Readers share a read/write lock, and a writer has it alone. So nobody sees the cache half rebuilt.
import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';
import { createLocks } from 'redis-baton';

const redis = new Redis(process.env.REDIS_URL ?? 'redis://127.0.0.1:6379');
const locks = createLocks({ redis });

const PRICES = 'example:prices';
const { readLock, writeLock } = locks.getReadWriteLock(PRICES);

function rebuild(prices: number[]) {
  return writeLock.withLock(async () => {
    await redis.del(PRICES);
    for (const price of prices) {
      await sleep(20); // A slow query.
      await redis.rpush(PRICES, price);
    }
    console.log('rebuilt');
  });
}

function read(reader: number) {
  return readLock.withLock(async () => {
    const prices = await redis.lrange(PRICES, 0, -1);
    console.log(`reader ${reader} sees ${prices.join(' ')}`);
  });
}

await rebuild([1, 2, 3]);

// Readers 1 and 2 go in together. Readers 3 and 4 came after the writer and wait for it, so it cannot starve.
await Promise.all([read(1), read(2), rebuild([10, 20, 30]), read(3), read(4)]);

await redis.del(PRICES);
await locks.close();
redis.disconnect();
