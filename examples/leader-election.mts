// The leader is whoever holds the lock. The others wait in its queue, without polling, and the next one takes
// over when the leader steps down, loses the lock or dies. Start this in two terminals, and stop either.
import { setTimeout as sleep } from 'node:timers/promises';
import { createLocks, type Hold } from 'redis-baton';

const locks = createLocks({
  redis: process.env.REDIS_URL ?? 'redis://127.0.0.1:6379',
  // A dead leader is replaced within this time.
  watchdogMs: 5000,
});

const stopping = new AbortController();
const shutdown = stopping.signal;
for (const name of ['SIGINT', 'SIGTERM']) process.once(name, () => stopping.abort());

async function lead({ signal: lost, token }: Hold) {
  // The token rises with each leader, so it serves as the term.
  console.log(`leads in term ${token}`);
  const signal = AbortSignal.any([lost, shutdown]);
  try {
    for (;;) await sleep(1000, undefined, { signal }); // The leader's work, which throws when it must stop.
  } finally {
    console.log(lost.aborted ? 'lost the lead' : 'steps down');
  }
}

while (!shutdown.aborted) {
  try {
    await locks.getFairLock('example:leader').withLock(lead, { signal: shutdown });
  } catch (error) {
    // Only a shutdown ends the campaign. A loss may show as any error, since withLock passes on what the work
    // threw, and an outage shows as a LockUnavailableError.
    if (shutdown.aborted) break;
    console.log(`stands again after ${String(error)}`);
    // The pause keeps an error that comes at once, such as a wrong password, from making a busy loop.
    await sleep(1000);
  }
}
await locks.close();
