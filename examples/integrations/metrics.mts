// Prometheus histograms of wait and hold times. Their counts by outcome give the rates of timeouts and losses.
import { subscribe } from 'node:diagnostics_channel';
import { setTimeout as sleep } from 'node:timers/promises';
import { Histogram, register } from 'prom-client';
import { createLocks, type HoldMessage, type WaitMessage } from 'redis-baton';

for (const phase of ['wait', 'hold']) {
  const histogram = new Histogram({
    name: `lock_${phase}_seconds`,
    help: `How long each ${phase} of a lock lasted`,
    labelNames: ['group', 'outcome'],
    buckets: [0.001, 0.01, 0.1, 1, 10, 60],
  });
  subscribe(`redis-baton:${phase}`, (message) => {
    const { name, outcome, durationMs } = message as WaitMessage | HoldMessage;
    // A series for each name would grow without bound, so "example:goods:001" counts as "example:goods".
    histogram.observe({ group: name.replace(/:[^:]*$/, ''), outcome }, durationMs / 1000);
  });
}

const locks = createLocks({ redis: process.env.REDIS_URL ?? 'redis://127.0.0.1:6379' });
const lock = locks.getFairLock('example:goods:001');

await lock.withLock(async () => {
  await locks.detach(() => lock.tryAcquire());
  await sleep(20);
});
await locks.getFairLock('example:goods:002').withLock(() => sleep(20));
await locks.close();

// In a real program, this is the answer to GET /metrics.
console.log(await register.metrics());
