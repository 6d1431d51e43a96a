import type { LeaseManager } from '../leasing/manager';
import type { WaitBudget } from '../leasing/wait-budget';
import { quote } from '../printable';
import { describeParty } from '../state';
import { backgroundTimeout } from '../timers';
import type { LockEmitter } from './emitter';

const LONG_MS = 60_000;

/** Warns of a long wait that has neither a time limit nor a signal. Clear the timer when the wait ends. */
export function watchLongWait(
  { leases, events }: { leases: LeaseManager; events: LockEmitter },
  name: string,
  { waitMs, signal, startedAt }: WaitBudget,
): NodeJS.Timeout | undefined {
  if (waitMs !== Infinity || signal) return undefined;
  const report = async (): Promise<void> => {
    // Callers that were already waiting at the last warning cause no further one.
    if (!events.warnOnce.isNew('LONG_WAIT', name, startedAt)) return;
    const [holder] = (await leases.store.inspect(name)).holders;
    const age = holder?.ageMs ? ` for ${Math.round(holder.ageMs / 1000)} s` : '';
    events.warn(
      'LONG_WAIT',
      `A call has waited a minute for lock ${quote(name)}${holder ? `, held by ${describeParty(holder)}${age}` : ''}. ` +
        'It has no limit: give it waitMs or a signal, or give the holder maxHoldMs.',
      name,
    );
  };
  // The wait itself reports an outage.
  return backgroundTimeout(() => void report().catch(() => {}), LONG_MS);
}
