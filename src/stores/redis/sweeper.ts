import { backgroundInterval } from '../../timers';
import { HEARTBEAT_MS, type Ticket } from '../store';

// How long after its connection failed a request is still expected to turn up at the server.
const LATE_MS = 30_000;

interface Chore {
  readonly release: () => Promise<unknown>;
  readonly repeatUntil: number;
  readonly giveUpAt: number;
  running: boolean;
}

/**
 * Releases ended tickets again where one release may not have been enough: because it failed, or because an
 * acquire that got no reply may still arrive after it and take the lock for nobody.
 */
export class Sweeper {
  readonly #unanswered = new WeakMap<Ticket, number>();
  readonly #chores = new Map<Ticket, Chore>();
  #timer: NodeJS.Timeout | undefined;

  acquireUnanswered(ticket: Ticket): void {
    this.#unanswered.set(ticket, performance.now());
  }

  isInDoubt(ticket: Ticket): boolean {
    return this.#unanswered.has(ticket);
  }

  add(ticket: Ticket, release: () => Promise<unknown>): void {
    if (this.#chores.has(ticket)) return;
    const repeatUntil = (this.#unanswered.get(ticket) ?? -Infinity) + LATE_MS;
    const giveUpAt = performance.now() + Math.max(ticket.leaseMs, LATE_MS);
    this.#chores.set(ticket, { release, repeatUntil, giveUpAt, running: false });
    this.#timer ??= backgroundInterval(() => this.#sweep(), HEARTBEAT_MS);
  }

  #sweep(): void {
    const now = performance.now();
    for (const [ticket, chore] of this.#chores) {
      if (now > chore.giveUpAt) this.#chores.delete(ticket);
      else if (!chore.running) {
        chore.running = true;
        chore.release().then(
          () => (now > chore.repeatUntil ? this.#chores.delete(ticket) : (chore.running = false)),
          () => (chore.running = false),
        );
      }
    }
    if (this.#chores.size === 0) this.stop();
  }

  stop(): void {
    clearInterval(this.#timer);
    this.#timer = undefined;
  }
}
