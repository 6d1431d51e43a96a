import type { Warn } from '../events';
import type { WaitBudget } from '../leasing/wait-budget';
import type { LeaseManager } from '../leasing/manager';
import { quote } from '../printable';
import { describeParty } from '../state';
import { backgroundTimeout } from '../timers';
import { WarnOnce } from './warn-once';

const LONG_MS = 60_000;

/** Warns of a long wait that has neither a time limit nor a signal. */
export class LongWaits {
  readonly #news = new WarnOnce();

  constructor(
    private readonly leases: LeaseManager,
    private readonly warn: Warn,
  ) {}

  /** Call when a wait begins, and clear the timer when it ends. */
  watch(name: string, { waitMs, signal, startedAt }: WaitBudget): NodeJS.Timeout | undefined {
    if (waitMs !== Infinity || signal) return undefined;
    return backgroundTimeout(() => {
      // Callers that were already waiting at the last warning cause no further one. The wait itself reports an outage.
      if (this.#news.isNew(name, startedAt)) this.#report(name).catch(() => {});
    }, LONG_MS);
  }

  async #report(name: string): Promise<void> {
    const [holder] = (await this.leases.store.inspect(name)).holders;
    const age = holder?.ageMs ? ` for ${Math.round(holder.ageMs / 1000)} s` : '';
    this.warn(
      'LONG_WAIT',
      `A call has waited a minute for lock ${quote(name)}${holder ? `, held by ${describeParty(holder)}${age}` : ''}. ` +
        'It has no limit: give it waitMs or a signal, or give the holder maxHoldMs.',
      name,
    );
  }
}
