// The leader is whoever holds the lock. The others wait in its queue, without polling, and the next one takes
// over when the leader steps down, loses the lock or dies.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { createLocks, LockLostError } from 'redis-baton';

const redis = process.env.REDIS_URL ?? 'redis://127.0.0.1:6379';

async function campaign(name: string, shutdown: AbortSignal, onElected: () => void) {
  const locks = createLocks({ redis, label: name });

  async function lead({ signal: lost, token }: { signal: AbortSignal; token: number }) {
    // The token rises with each leader, so it serves as the term.
    console.log(`${name} leads in term ${token}`);
    onElected();
    const stop = AbortSignal.any([lost, shutdown]);
    while (!stop.aborted) await sleep(20); // The leader's work.
    console.log(`${name} ${lost.aborted ? 'lost the lead' : 'steps down'}`);
  }

  while (!shutdown.aborted) {
    try {
      await locks.getFairLock('example:leader').withLock(lead, { signal: shutdown });
    } catch (error) {
      // A deposed leader stands again, at the back of the queue.
      if (!(error instanceof LockLostError) && error !== shutdown.reason) throw error;
    }
  }
  await locks.close();
}

// Two candidates stand for two processes.
const elections = new EventTarget();
const announce = () => elections.dispatchEvent(new Event('elected'));
const [stopA, stopB] = [new AbortController(), new AbortController()];

const a = campaign('a', stopA.signal, announce);
await once(elections, 'elected');
const b = campaign('b', stopB.signal, announce);

stopA.abort();
await once(elections, 'elected');

stopB.abort();
await Promise.all([a, b]);
