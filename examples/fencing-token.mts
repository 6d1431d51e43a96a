// No lock can stop a process that was paused past its lease and then carries on. Its fencing token can:
// every hold has a greater one than the hold before, so the store refuses a write that comes too late.
import { Redis } from 'ioredis';
import { createLocks } from 'redis-baton';

const redis = new Redis(process.env.REDIS_URL ?? 'redis://127.0.0.1:6379');

// The check and the write must be one step. In SQL: UPDATE ... SET token = $1 WHERE ... AND token <= $1.
const FENCED_WRITE = `
  if tonumber(ARGV[2]) < tonumber(redis.call('HGET', KEYS[1], 'token') or 0) then return 'refused' end
  redis.call('HSET', KEYS[1], 'text', ARGV[1], 'token', ARGV[2])
  return 'accepted'`;

async function save(text: string, token: number) {
  const verdict = await redis.eval(FENCED_WRITE, 1, 'example:document', text, token);
  console.log(`write of "${text}" with token ${token}: ${String(verdict)}`);
}

// Two clients stand for two processes.
const slow = createLocks({ redis });
const quick = createLocks({ redis });

const hold = await slow.getLock('example:document').acquire({ leaseMs: 1000 });

// Here the slow process pauses: a long garbage collection, a suspended machine. Its lease ends, and the next enters.
await quick.getLock('example:document').withLock(({ token }) => save('new', token));

// It wakes up in the middle of its work, past any check of hold.signal.
await save('stale', hold.token);

console.log(`the document says "${await redis.hget('example:document', 'text')}"`);

await redis.del('example:document');
await Promise.all([slow.close(), quick.close()]);
redis.disconnect();
