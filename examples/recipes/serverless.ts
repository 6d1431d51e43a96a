// A function for a platform that freezes the process between calls, as AWS Lambda does.
import { setTimeout as sleep } from 'node:timers/promises';
import { createLocks, type Hold } from 'redis-baton';

const redis = process.env.REDIS_URL ?? 'redis://127.0.0.1:6379';
const locks = createLocks({ redis, waitMs: 3000, watchdogMs: 5000 });

async function sell({ signal }: Hold) {
  await sleep(1000); // Stands for a slow read.
  signal.throwIfAborted();
  console.log('sold');
}

export async function handler({ sku }: { sku: string }) {
  await locks.getLock(`example:goods:${sku}`).withLock(sell);
  return { statusCode: 200 };
}
