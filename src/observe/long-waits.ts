import type { Warn } from '../events';
import type { Patience } from '../leasing/patience';
import type { Tickets } from '../leasing/tickets';
import { quote } from '../printable';
import { describeParty } from '../state';
import { backgroundTimeout } from '../timers';
import { News } from './news';

const LONG_MS = 60_000;

/** Warns of a long wait that has neither a time limit nor a signal. */
export class LongWaits {
  readonly #news = new News();

  constructor(
    private readonly tickets: Tickets,
    private readonly warn: Warn,
  ) {}

  /** Call when a wait begins, and clear the timer when it ends. */
  watch(name: string, { waitMs, signal, startedAt }: Patience): NodeJS.Timeout | undefined {
    if (waitMs !== Infinity || signal) return undefined;
    return backgroundTimeout(() => {
      // Callers that were already waiting at the last warning cause no further one. The wait itself reports an outage.
      if (this.#news.isNew(name, startedAt)) this.#report(name).catch(() => {});
    }, LONG_MS);
  }

  async #report(name: string): Promise<void> {
    const [holder] = (await this.tickets.store.inspect(name)).holders;
    const age = holder?.ageMs ? ` for ${Math.round(holder.ageMs / 1000)} s` : '';
    this.warn(
      'LONG_WAIT',
      `A call has waited a minute for lock ${quote(name)}${holder ? `, held by ${describeParty(holder)}${age}` : ''}. ` +
        'It has no limit: give it waitMs or a signal, or give the holder maxHoldMs.',
      name,
    );
  }
}
