import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Lock, Locks, LockState } from '../../index';
import { quote } from '../../printable';
import { overwriteLine } from '../screen';
import { describeHolders } from '../views';

const REFRESH_MS = 1000;

/** Keeps a line on the terminal while this process waits. Gives the function that removes it. */
export function showQueuePosition(locks: Locks, lock: Lock): () => void {
  let waiting = true;
  let shown = false;
  const refresh = async (): Promise<void> => {
    while (waiting) {
      const news = await lock.inspect().then(describePlace, () => 'Redis does not answer');
      if (!waiting) return;
      shown = true;
      show(`Waiting for ${quote(lock.name)}: ${news}`);
      await sleep(REFRESH_MS, undefined, { ref: false });
    }
  };
  locks.once('waiting', () => void refresh());
  return () => {
    if (waiting && shown) show('');
    waiting = false;
  };
}

function show(text: string): void {
  process.stderr.write(overwriteLine(process.stderr, text));
}

function describePlace({ holders, waiters }: LockState): string {
  // A quorum has no queue.
  const place = waiters.findIndex(({ pid, host }) => pid === process.pid && host === hostname()) + 1;
  return `${place > 0 ? `position ${place} of ${waiters.length}, ` : ''}held by ${describeHolders(holders)}`;
}
