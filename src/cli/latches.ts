import { LockUsageError, type LatchState, type Locks, type NamedLockState } from '../index';
import { quote } from '../printable';
import { showDuration } from './durations';
import { printJson, printLines } from './output';
import { table } from './table';

/** One row for each latch. */
export function latchesView(states: readonly NamedLockState[]): string[] {
  return table(
    ['LATCH', 'COUNT', 'AGE', 'CLIENTS WAITING'],
    states.map(({ name, latch }) => [name, latch!.count, showDuration(latch!.ageMs), latch!.waitingClients]),
  );
}

/** For a name that was refused as a lock. Throws that refusal if it is no latch either. */
export async function inspectLatch(locks: Locks, name: string, refusal: unknown): Promise<LatchState> {
  if (!(refusal instanceof LockUsageError)) throw refusal;
  try {
    return await locks.getCountDownLatch(name).inspect();
  } catch (error) {
    throw error instanceof LockUsageError ? refusal : error;
  }
}

export async function deleteLatch(locks: Locks, name: string, { json }: { json?: boolean }): Promise<void> {
  const deleted = await locks.getCountDownLatch(name).delete();
  if (json) printJson({ name, deleted });
  else printLines([deleted ? `Deleted latch ${quote(name)}.` : `Latch ${quote(name)} was at zero.`]);
}
