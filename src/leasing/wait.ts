import type { Node } from 'yallist';
import { LockLostError, LockUnavailableError } from '../errors';
import { onAbort } from '../signals';
import type { HoldReference } from '../state';
import type { Busy, Grant, Queued, Reply, Ticket } from '../stores/store';
import { atMost } from '../timers';
import { deadlineOf, hasHeadroom, Lease, TIDY_MS } from './lease';
import type { Leasing } from './leasing';
import type { Patience } from './patience';
import { MIN_ANSWER_MS, type Request } from './retrier';

// A lease shorter than a round trip would otherwise be granted, and be over, again and again.
const MAX_SPENT_GRANTS = 5;

/** What a caller asks of `Leasing`, and how it hears back: by exactly one of the last three. */
export interface Applicant {
  readonly patience: Patience;
  /** A fixed lease. */
  readonly leaseMs: number | undefined;
  /** Whether it may be served under another local caller's lease, and serve others under its own. */
  readonly relays: boolean;
  queued(wait: Wait): void;
  granted(lease: Lease): void;
  refused(busy: Busy): void;
  failed(error: unknown): void;
}

/** One ticket from the call until its grant. It has at most one request in flight. */
export class Wait {
  /** Of the store's last answer. */
  epoch: string | undefined;
  readonly #leasing: Leasing;
  readonly #applicant: Applicant;
  #request: Request | undefined;
  /** Something happened that the request in flight may not have seen. */
  #askAgain = false;
  /** A grant that overtook the answer to the request in flight. */
  #early: Grant | undefined;
  /** The token of a grant that was forced free before it was taken up. */
  #evicted: number | undefined;
  #place: Node<Wait> | undefined;
  #timer: NodeJS.Timeout | undefined;
  #unlisten: (() => void) | undefined;
  /** Of the clock when the wait began. What it skips later has passed for any grant too. */
  readonly #skippedMs: number;
  #mayHaveMissed = false;
  #spentGrants = 0;
  #ended = false;

  constructor(
    leasing: Leasing,
    readonly ticket: Ticket,
    readonly sequence: number,
    applicant: Applicant,
  ) {
    this.#leasing = leasing;
    this.#applicant = applicant;
    this.#skippedMs = leasing.clock.skippedMs;
    const { signal } = applicant.patience;
    if (signal) this.#unlisten = onAbort(signal, () => this.cancel(signal.reason));
  }

  /** Whether it can be served under a lease granted when the wait numbered `before` had not begun. */
  mayRide(before: number): boolean {
    return this.#applicant.relays && this.sequence < before;
  }

  /** Asks the store for the lock: at first, as a heartbeat, or because something may have changed. */
  ask(later = false): void {
    if (this.#request) {
      this.#askAgain = true;
      return;
    }
    this.#askAgain = false;
    const ifBusy =
      !this.#place && this.#applicant.patience.leftMs === 0 ? 'fail' : later ? 'queue-later' : 'queue';
    this.#send<Grant | Queued | Busy>(
      (reply) => this.#leasing.store.acquire(this.ticket, ifBusy, reply),
      (answer, repeated) => this.#hear(answer, repeated),
    );
  }

  /** Tells the store what the caller's owner holds meanwhile. */
  declare(holding: HoldReference[]): void {
    this.ticket.holding = holding;
    if (!this.#ended) this.ask();
  }

  /** Notices may have been missed. That concerns this wait only if it turns out to be the first in its line. */
  resync(): void {
    this.#mayHaveMissed = !this.#place;
  }

  /** A grant that the store sent unasked. */
  offer(grant: Grant): void {
    if (this.#request) this.#early = grant;
    else this.#take(grant);
  }

  evict(token: number): void {
    this.#evicted = token;
    this.ask();
  }

  /** Enters under another ticket's lease, and gives up its own place. */
  ride(lease: Lease): void {
    this.#dropRequest();
    this.#end();
    void this.#leasing.discard(this.ticket, true);
    lease.tenant?.ended(undefined);
    this.#applicant.granted(lease);
    this.#leasing.activity.end();
  }

  cancel(error: unknown): void {
    if (this.#ended) return;
    this.#dropRequest();
    const discarded = this.#leasing.discard(this.ticket);
    this.#end();
    void atMost(TIDY_MS, discarded).then(() => this.#reportFailure(error));
  }

  #send<T>(attempt: (reply: Reply<T>) => void, answered: (answer: T, repeated: boolean) => void): void {
    const { unavailableMs, watchdogMs } = this.#leasing;
    const firstAnswerMs = this.#applicant.patience.answerMs(unavailableMs);
    this.#request = this.#leasing.retrier.start({
      name: this.ticket.name,
      // A queued waiter rides out any outage that a holder would.
      limitMs: this.#place ? Math.max(unavailableMs, watchdogMs) : firstAnswerMs,
      attempt,
      answered: (answer, repeated) => {
        this.#request = undefined;
        answered(answer, repeated);
      },
      failed: (error) => this.#fail(error),
      late: () => void this.#leasing.discard(this.ticket),
    });
  }

  #hear(answer: Grant | Queued | Busy, repeated: boolean): void {
    const early = this.#early;
    this.#early = undefined;
    if (answer.type === 'granted') {
      // If the notice of this grant was lost, so were those of any grants behind it.
      this.#askAgain = true;
      return this.#take(answer);
    }
    if (answer.type === 'busy') {
      this.#end();
      if (repeated) void this.#leasing.discard(this.ticket);
      this.#applicant.refused(answer);
      return this.#leasing.activity.end();
    }

    this.ticket.rank = answer.rank;
    this.epoch = answer.epoch;
    const isNew = !this.#place;
    const line = this.#leasing.lineOf(this.ticket.name);
    this.#place ??= line.join(this);
    if (isNew) this.#timer = this.#applicant.patience.timer(() => this.#timeOut());
    if (isNew && this.#mayHaveMissed && line.head === this) this.#askAgain = true;
    line.hear(answer);
    if (early) this.offer(early);
    else if (this.#askAgain && !this.#request) this.ask();
    if (isNew && !this.#ended) this.#applicant.queued(this);
  }

  /** @param expiresAt On the clock of leases. */
  #take(grant: Grant, expiresAt = grant.expiresAt + this.#skippedMs): void {
    if (grant.token === this.#evicted) return this.ask();
    const { leaseMs } = this.ticket;
    const fixed = this.#applicant.leaseMs !== undefined;
    const now = this.#leasing.clock.now();
    const deadline = deadlineOf(expiresAt, leaseMs);
    const isGood =
      grant.standing === 'full'
        ? deadline - now >= leaseMs / 2
        : grant.standing === 'short' && !fixed && hasHeadroom(deadline, leaseMs, now);
    if (!isGood) return this.#confirm(grant);

    const leasing = this.#leasing;
    const lease = new Lease(leasing, this.ticket, this.sequence, fixed, grant, deadline, now);
    if (grant.standing === 'short') {
      // On the socket before the body starts, which may block the event loop.
      lease.renew();
      leasing.store.flush();
    }
    if (this.#applicant.relays && grant.turns > 1 && !leasing.store.inProcess) leasing.openRelay(lease);
    this.#end();
    this.#applicant.granted(lease);
    leasing.activity.end();
  }

  /** Renews a grant before anybody relies on it. */
  #confirm(grant: Grant): void {
    const { name, leaseMs } = this.ticket;
    if (++this.#spentGrants > MAX_SPENT_GRANTS) {
      const cause = new Error(`A lease of ${leaseMs} ms ran out before its grant arrived. Use a longer one.`);
      return this.cancel(new LockLostError(name, 'expired', { cause }));
    }
    let sentAt = 0;
    this.#send<boolean>(
      (reply) => {
        sentAt = this.#leasing.clock.now();
        this.#leasing.store.renew(this.ticket, { token: grant.token, leaseMs, count: 1 }, reply);
      },
      (held) => {
        if (held) this.#take({ ...grant, standing: 'full' }, sentAt + leaseMs);
        else this.ask();
      },
    );
  }

  /** A lock is reported as busy only on the word of the store. */
  #timeOut(): void {
    const { retrier, store, activity } = this.#leasing;
    const failing = this.#request?.error;
    this.#dropRequest();
    const request = retrier.start<true | Busy>({
      name: this.ticket.name,
      limitMs: MIN_ANSWER_MS,
      once: true,
      attempt: (reply) => store.release(this.ticket, {}, reply),
      answered: (outcome) => {
        this.#applicant.refused(outcome === true ? { type: 'busy', waiting: 0 } : outcome);
        activity.end();
      },
      failed: (error) => this.#reportFailure(error),
    });
    request.error = failing;
    this.#end();
  }

  #reportFailure(error: unknown): void {
    this.#applicant.failed(error);
    this.#leasing.activity.end();
  }

  #fail(error: Error): void {
    if (!this.#place && this.#request!.neverRan && this.#spentGrants === 0) {
      this.#end();
      return this.#reportFailure(error);
    }
    // The others in the line relied on this request.
    const line =
      this.#place && error instanceof LockUnavailableError && this.#leasing.lineOf(this.ticket.name);
    this.cancel(error);
    if (line) for (let other = line.head; other; other = line.head) other.cancel(error);
  }

  #dropRequest(): void {
    this.#askAgain ||= this.#request !== undefined;
    this.#request?.stop();
  }

  #end(): void {
    this.#ended = true;
    clearTimeout(this.#timer);
    this.#unlisten?.();
    this.#leasing.dismiss(this, this.#place, this.#askAgain);
  }
}
