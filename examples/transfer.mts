// A multi-lock holds both accounts or neither. A-to-B against B-to-A cannot deadlock, whatever the order given.
import { Redis } from 'ioredis';
import { createLocks } from 'redis-baton';

const redis = new Redis(process.env.REDIS_URL ?? 'redis://127.0.0.1:6379');
const locks = createLocks({ redis });

const CHECKING = 'example:checking';
const SAVINGS = 'example:savings';
const balanceOf = async (account: string) => Number(await redis.get(account));

function transfer(from: string, to: string, amount: number) {
  return locks.getMultiLock([from, to]).withLock(async () => {
    const [source, target] = await Promise.all([balanceOf(from), balanceOf(to)]);
    if (source < amount) throw new Error(`${from} has only ${source}`);
    await redis.mset(from, source - amount, to, target + amount);
  });
}

await redis.mset(CHECKING, 1000, SAVINGS, 1000);

await Promise.all(
  Array.from({ length: 50 }).flatMap(() => [transfer(CHECKING, SAVINGS, 7), transfer(SAVINGS, CHECKING, 3)]),
);
console.log(
  `after 50 transfers each way: checking ${await balanceOf(CHECKING)}, savings ${await balanceOf(SAVINGS)}`,
);

await redis.del(CHECKING, SAVINGS);
await locks.close();
redis.disconnect();
