import { backgroundInterval, whileMoving } from '../../../timers';
import { HEARTBEAT_MS, StoreError, type Busy, type Release, type Reply, type Ticket } from '../../store';
import type { Operations } from '../protocol/operations';

// How long after its connection failed a request is still expected to turn up at the server.
const LATE_MS = 30_000;
const SWEEP_MS = 50;

interface PendingRelease {
  readonly ticket: Ticket;
  readonly release: Release;
  /** Unset once it has its answer, or has been given up. */
  reply: Reply<true | Busy> | undefined;
  mayHaveRun: boolean;
  /** When it first had to be repeated. */
  since: number | undefined;
}

/**
 * Makes sure that each release happens. It repeats a failed one until the lease is over. It also repeats one whose
 * acquire got no reply, since that acquire may still arrive and take the lock for nobody.
 */
export class ReleaseRetrier {
  /** When each is to be repeated. */
  readonly #due = new Map<PendingRelease, number>();
  #open = 0;
  #onDone: (() => void) | undefined;
  #timer: NodeJS.Timeout | undefined;
  #closed = false;

  constructor(private readonly operations: Operations) {}

  release(ticket: Ticket, release: Release, reply: Reply<true | Busy>): void {
    this.#open++;
    this.#attempt({ ticket, release, reply, mayHaveRun: false, since: undefined });
  }

  /** Goes on for as long as Redis keeps taking releases. */
  async close(): Promise<void> {
    this.#sweep(Infinity);
    if (this.#open > 0)
      await whileMoving(new Promise<void>((done) => (this.#onDone = done)), () => this.#open);
    this.#closed = true;
    clearInterval(this.#timer);
  }

  #attempt(pending: PendingRelease): void {
    const { ticket, release } = pending;
    this.operations.release(ticket, release, {
      resolve: (answer) => {
        // If it finds nothing, an earlier attempt may have done the work.
        this.#finish(pending)?.resolve((pending.mayHaveRun && release.token !== undefined) || answer);
        const unansweredAt = this.operations.unansweredAt.get(ticket);
        if (unansweredAt && performance.now() < unansweredAt + LATE_MS) this.#repeat(pending, HEARTBEAT_MS);
      },
      reject: (error) => {
        const now = performance.now();
        const failingMs = now - (pending.since ??= now);
        const limitMs = release.isNeedless?.() ? 0 : Math.max(release.leftMs ?? 0, ticket.leaseMs, LATE_MS);
        const goesOn = error instanceof StoreError && failingMs < limitMs;
        pending.mayHaveRun ||= goesOn && error.mayRun;
        (goesOn ? pending.reply : this.#finish(pending))?.reject(error);
        if (goesOn) this.#repeat(pending, Math.min(failingMs / 20, HEARTBEAT_MS));
      },
    });
  }

  #finish(pending: PendingRelease): PendingRelease['reply'] {
    const { reply } = pending;
    pending.reply = undefined;
    if (reply && --this.#open === 0) this.#onDone?.();
    return reply;
  }

  #repeat(pending: PendingRelease, ms: number): void {
    if (this.#closed) return;
    this.#due.set(pending, performance.now() + ms);
    this.#timer ??= backgroundInterval(() => this.#sweep(performance.now()), SWEEP_MS);
  }

  #sweep(now: number): void {
    for (const [pending, dueAt] of this.#due)
      if (dueAt <= now && this.#due.delete(pending)) this.#attempt(pending);
    if (this.#due.size > 0) return;
    clearInterval(this.#timer);
    this.#timer = undefined;
  }
}
