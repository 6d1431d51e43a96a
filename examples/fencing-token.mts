// No lock can stop a process that was paused past its lease and then carries on. Its fencing token can: every
// hold has a greater one than the hold before. A holder stamps its token on the data as it reads, and from then
// on the store refuses every earlier holder. docs/guarantees.md has the same two steps in SQL.
import { Redis } from 'ioredis';
import { createLocks } from 'redis-baton';

const redis = new Redis(process.env.REDIS_URL ?? 'redis://127.0.0.1:6379');
const STOCK = 'example:stock';

// Scripts, since the store must check the token and act in one step.
const STAMP_AND_READ = `
  if tonumber(ARGV[1]) < tonumber(redis.call('HGET', KEYS[1], 'token')) then return false end
  redis.call('HSET', KEYS[1], 'token', ARGV[1])
  return redis.call('HGET', KEYS[1], 'units')`;
const WRITE_IF_STAMPED = `
  if ARGV[1] ~= redis.call('HGET', KEYS[1], 'token') then return 'refused' end
  redis.call('HSET', KEYS[1], 'units', ARGV[2])
  return 'accepted'`;

async function read(token: number) {
  const units = await redis.eval(STAMP_AND_READ, 1, STOCK, token);
  if (units === null) throw new Error('A later holder has been here.');
  return Number(units);
}

async function write(token: number, units: number) {
  const verdict = await redis.eval(WRITE_IF_STAMPED, 1, STOCK, token, units);
  console.log(`write of ${units} with token ${token}: ${String(verdict)}`);
}

await redis.hset(STOCK, { units: 10, token: 0 });

// Two clients stand for two processes.
const slow = createLocks({ redis });
const quick = createLocks({ redis });

const hold = await slow.getLock(STOCK).acquire({ leaseMs: 1000 });
const staleUnits = await read(hold.token);

// Here the slow process pauses: a long garbage collection, a suspended machine. Its lease ends, and the next enters.
await quick.getLock(STOCK).withLock(async ({ token }) => {
  const units = await read(token);
  // The slow one wakes up at the worst moment, past any check of hold.signal, and tries to sell three.
  await write(hold.token, staleUnits - 3);
  await write(token, units - 1);
});

console.log(`${await redis.hget(STOCK, 'units')} units are left`);

await redis.del(STOCK);
await Promise.all([slow.close(), quick.close()]);
redis.disconnect();
