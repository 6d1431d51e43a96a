import { backgroundTimeout } from '../../../timers';
import { watchdogRoundMs, type Store, type Ticket } from '../../store';
import type { Settings } from '../settings';
import type { Guard } from './guard';

const RETRY_MS = 100;

interface Kept {
  readonly ticket: Ticket;
  readonly token: number;
  readonly until: number;
}

/** The names that `once` has kept. They have no lease to be renewed, so this looks after them when Redis forgets. */
export class KeptNames {
  readonly #kept = new Map<string, Kept>();
  #timer: NodeJS.Timeout | undefined;
  #dueAt = Infinity;

  constructor(
    private readonly settings: Settings,
    private readonly guardOf: (name: string) => Guard | undefined,
    private readonly store: Store,
  ) {}

  add(released: Ticket, token: number, keepMs: number): void {
    if (!this.settings.grace) return;
    const ticket = { ...released, id: `${released.id}.kept` };
    this.#kept.set(ticket.id, { ticket, token, until: performance.now() + keepMs });
    this.checkIn(this.guardOf(ticket.name)?.grace.leftMs() ? 0 : undefined);
  }

  forget(id: string): void {
    this.#kept.delete(id);
  }

  checkIn(ms = watchdogRoundMs(this.settings.watchdogMs)): void {
    const dueAt = performance.now() + ms;
    if (this.#kept.size === 0 || dueAt >= this.#dueAt) return;
    clearTimeout(this.#timer);
    this.#dueAt = dueAt;
    this.#timer = backgroundTimeout(() => this.#check(), ms);
  }

  close(): void {
    this.#kept.clear();
    clearTimeout(this.#timer);
  }

  /** Asking about one name on each server shows a restart or failover. During its grace all are written back. */
  #check(): void {
    const asked = new Set<Guard | undefined>();
    const now = performance.now();
    for (const [id, { ticket, token, until }] of this.#kept) {
      const guard = this.guardOf(ticket.name);
      if (until <= now) this.forget(id);
      if (until <= now || (asked.has(guard) && !guard?.grace.leftMs(now))) continue;
      asked.add(guard);
      const writeBackMs = (): number =>
        this.#kept.has(id) ? Math.max(0, Math.ceil(until - performance.now())) : 0;
      this.store.renew(
        ticket,
        { token, leaseMs: 1, count: 1, writeBackMs },
        {
          resolve: (held) => held || this.forget(id),
          reject: () => this.checkIn(RETRY_MS),
        },
      );
    }
    this.#dueAt = Infinity;
    this.checkIn();
  }
}
