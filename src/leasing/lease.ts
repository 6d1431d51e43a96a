import { setImmediate as nextTurn } from 'node:timers/promises';
import { LockLostError, LockNotHeldError, LockUsageError, type LossReason } from '../errors';
import { SHARED } from '../modes';
import { onAbort } from '../signals';
import type { Busy, Grant, Ticket } from '../stores/store';
import { atMost, backgroundTimeout, inRootContext } from '../timers';
import type { Leasing } from './leasing';
import type { Request } from './retrier';

/** How long a caller is kept for a request that only tidies up. The request goes on without it. */
export const TIDY_MS = 250;

export const RELAY_MS = 50;

/** When a hold must count as lost: earlier than on the server, to allow for clock drift and a late timer. */
export function deadlineOf(expiresAt: number, leaseMs: number): number {
  return expiresAt - leaseMs / 100 - Math.min(leaseMs / 10, 50) - 1;
}

/** Whether a hold has enough time left for a body to start, given that it is or is about to be renewed. */
export function hasHeadroom(deadline: number, leaseMs: number, now: number): boolean {
  return deadline - now >= Math.min(leaseMs / 2, 1000);
}

/** Is told once, when its turn has ended: by its release, or with an error by loss. */
export interface Tenant {
  ended(error: LockLostError | undefined): void;
}

/** A granted ticket: its deadline on the local clock, its renewal, its loss and its release. */
export class Lease {
  /** The token of the present turn. It rises when the lease is relayed. */
  token: number;
  /** The re-entry count, which every renewal writes. */
  count = 1;
  lost: LockLostError | undefined;
  /** Whose turn it is. */
  tenant: Tenant | undefined;
  /** Waits from this number on began after the grant, and are not relayed to. 0 if there is no relay. */
  relayBefore = 0;
  readonly #leasing: Leasing;
  readonly #grant: Grant;
  readonly #grantedAt: number;
  /** The hold is safe until then. Only a confirmed renewal moves it, counted from when that was sent. */
  #deadline: number;
  #alarm: NodeJS.Timeout | undefined;
  #renewal: Request | undefined;
  #updates: Set<Request> | undefined;
  #storedToken: number;
  #relayTimer: NodeJS.Timeout | undefined;
  #renewals = 0;
  #isExtended = false;
  #keepUntil = 0;
  #ended = false;

  constructor(
    leasing: Leasing,
    readonly ticket: Ticket,
    readonly sequence: number,
    readonly fixed: boolean,
    grant: Grant,
    deadline: number,
    now: number,
  ) {
    this.#leasing = leasing;
    this.#grant = grant;
    this.#grantedAt = now;
    this.token = grant.token;
    this.#deadline = deadline;
    this.#storedToken = grant.token;
    leasing.activity.begin();
    leasing.watchdog.leases.add(this);
    if (fixed) this.#setAlarm();
  }

  get isValid(): boolean {
    return !this.#ended && this.#leasing.clock.now() < this.#deadline;
  }

  /** Whether another local caller may still be served under this lease. */
  canRelay(): boolean {
    const now = this.#leasing.clock.now();
    return (
      this.relayBefore > 0 &&
      !this.#isExtended &&
      this.token + 1 < this.#grant.token + this.#grant.turns &&
      now - this.#grantedAt < RELAY_MS &&
      this.ticket.mode.kind === 'exclusive' &&
      !this.#renewal?.error &&
      hasHeadroom(this.#deadline, this.ticket.leaseMs, now)
    );
  }

  /** Renews in the background. A fixed lease is only looked for. */
  renew(): void {
    if (this.#ended || this.#renewal) return;
    if (!this.isValid) return this.lose('expired');
    // Between renewals the deadline is far off, so a watchdog's lease needs its timer only now.
    this.#setAlarm();
    this.#renewals++;
    this.#renewal = this.#send(this.fixed ? 0 : this.ticket.leaseMs, Infinity, (error) => {
      this.#renewal = undefined;
      if (error || this.fixed) return;
      // A reply that was long on its way may not carry the lease to the next round.
      if (this.#deadline - this.#leasing.clock.now() < this.ticket.leaseMs / 2) this.renew();
      else this.#clearAlarm();
    });
  }

  /** Writes the count and the mode, and makes the lease last at least `leaseMs` from now. */
  update(leaseMs: number, limitMs: number, signal?: AbortSignal): Promise<void> {
    return new Promise((resolve, reject) => {
      if (this.lost) throw this.lost;
      this.#isExtended ||= leaseMs > 0;
      const updates = (this.#updates ??= new Set());
      const unlisten = signal && onAbort(signal, () => reject(signal.reason));
      const request = this.#send(leaseMs, limitMs, (error) => {
        updates.delete(request);
        unlisten?.();
        if (error) reject(error);
        else resolve();
      });
      updates.add(request);
    });
  }

  /** Makes sure that the name stays taken until `time`, whatever becomes of the release. */
  async keepUntil(time: number): Promise<void> {
    this.#keepUntil = time;
    const leftMs = Math.ceil(time - this.#leasing.clock.now());
    if (time > this.#deadline && leftMs > 0) await this.update(leftMs, this.#leasing.unavailableMs);
  }

  /** Takes effect with the next update or renewal. */
  downgrade(): void {
    this.ticket.mode = SHARED;
  }

  /** Declares the loss if the deadline has passed. Gives a promise if that takes a moment to tell. */
  check(): Promise<void> | undefined {
    if (this.#ended || this.isValid) return undefined;
    if (!this.#renewal && !this.#updates?.size) {
      this.lose('expired');
      return undefined;
    }
    // After a blocked event loop the reply may be waiting unread. Two turns include a read from any phase.
    return nextTurn()
      .then(() => nextTurn())
      .then(() => (this.isValid ? undefined : this.lose('expired')));
  }

  /** The same for code that cannot wait for a reply to be read. */
  checkNow(): void {
    // A body that blocks right after a hand-over has its claim on the socket, and no chance to read the answer.
    const isClaimed =
      this.#grant.standing === 'short' && this.#renewals === 1 && this.#renewal && !this.#renewal.error;
    const deadline = isClaimed
      ? deadlineOf(this.#grantedAt + this.ticket.leaseMs, this.ticket.leaseMs)
      : this.#deadline;
    if (this.#leasing.clock.now() >= deadline) this.lose('expired');
  }

  evict(token: number): void {
    if (token >= this.#grant.token) this.lose('forced');
  }

  lose(reason: LossReason): void {
    if (this.#ended) return;
    const cause = this.#renewal?.error?.cause;
    this.#stop(this.#markLost(reason, cause));
    this.#leasing.activity.end();
  }

  /** Relays or releases the lease. Rejects only if the lock was lost. */
  release(): Promise<void> {
    const checking = this.check();
    if (checking) return checking.then(() => this.release());
    const leasing = this.#leasing;
    if (this.lost) return atMost(TIDY_MS, leasing.discard(this.ticket)).then(() => Promise.reject(this.lost));
    const rider = this.relayBefore > 0 && leasing.nextRider(this);
    if (rider) {
      this.token++;
      // A turn that outlasts the relay gets its own token stored, so that forceUnlock can tell it from the others.
      this.#relayTimer ??= backgroundTimeout(
        () => {
          this.#storedToken = this.token;
          this.relayBefore = 0;
          this.update(0, Infinity).catch(() => {});
        },
        this.#grantedAt + RELAY_MS - leasing.clock.now(),
      );
      rider.ride(this);
      return Promise.resolve();
    }

    this.#stop(undefined);
    return new Promise((resolve, reject) => {
      const { name } = this.ticket;
      const now = leasing.clock.now();
      const keepMs = Math.max(0, Math.ceil(this.#keepUntil - now));
      const release = { token: this.#storedToken, leftMs: this.#deadline - now, keepMs };
      const done = (): void => {
        resolve();
        this.tenant?.ended(undefined);
      };
      leasing.retrier.start<true | Busy>({
        name,
        limitMs: Math.min(leasing.unavailableMs, this.ticket.leaseMs),
        once: true,
        attempt: (reply) => leasing.store.release(this.ticket, release, reply),
        answered: (held) => {
          leasing.activity.end();
          // Finding nothing proves no loss if the time since may have freed the lock.
          if (held === true || leasing.clock.now() >= this.#deadline) done();
          else reject(this.#markLost('gone'));
        },
        failed: (error) => {
          leasing.activity.end();
          if (error instanceof LockUsageError) return reject(this.#markLost('gone'));
          // The work was done under a valid lease. Failing the caller would invite doing it twice.
          leasing.warn(
            'RELEASE_FAILED',
            `${error.message} Its release is retried until its lease runs out.`,
            name,
          );
          done();
        },
      });
    });
  }

  #send(leaseMs: number, limitMs: number, done: (error?: Error) => void): Request {
    let sentAt = 0;
    return this.#leasing.retrier.start<boolean>({
      name: this.ticket.name,
      limitMs,
      attempt: (reply) => {
        sentAt = this.#leasing.clock.now();
        const token = this.#storedToken;
        const renewal = { token, leaseMs, count: this.count, adopt: token !== this.#grant.token };
        this.#leasing.store.renew(this.ticket, renewal, reply);
      },
      answered: (held) => {
        if (!held) this.lose(this.isValid ? 'gone' : 'expired');
        else if (leaseMs > 0)
          this.#deadline = Math.max(this.#deadline, deadlineOf(sentAt + leaseMs, leaseMs));
        done(this.lost);
      },
      failed: (error) => {
        // The key now holds other data.
        if (error instanceof LockUsageError) this.lose('gone');
        done(this.lost ?? error);
      },
    });
  }

  #markLost(reason: LossReason, cause?: Error): LockLostError {
    const error = (this.lost = new LockLostError(this.ticket.name, reason, cause && { cause }));
    this.#ended = true;
    inRootContext(() => this.tenant?.ended(error));
    return error;
  }

  #stop(error: LockLostError | undefined): void {
    this.#ended = true;
    this.#clearAlarm();
    clearTimeout(this.#relayTimer);
    this.#renewal?.stop();
    this.#updates?.forEach((request) =>
      request.fail(error ?? new LockNotHeldError(this.ticket.name, 'was released.')),
    );
    this.#leasing.forget(this);
  }

  #setAlarm(): void {
    this.#alarm ??= backgroundTimeout(
      () => {
        // An immediate runs after the replies that have arrived are read.
        setImmediate(() => {
          if (!this.#alarm) return;
          this.#alarm = undefined;
          if (this.isValid) this.#setAlarm();
          else this.lose('expired');
        });
      },
      Math.max(0, this.#deadline - this.#leasing.clock.now()),
    );
  }

  #clearAlarm(): void {
    clearTimeout(this.#alarm);
    this.#alarm = undefined;
  }
}
