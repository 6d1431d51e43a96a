import type { LockLostError } from '../errors';
import { TIDY_MS, type Lease, type Tenant } from '../leasing/lease';
import type { Leasing } from '../leasing/leasing';
import type { Patience } from '../leasing/patience';
import type { ModeKind } from '../modes';
import { watchfulController } from '../signals';

/** Told once, when an owner's hold has ended. */
export interface OwnerListener {
  ended(owner: Owner, error: LockLostError | undefined): void;
}

/** One outermost hold: its token, its re-entry counts and its signal. All sections under it share it. */
export class Owner implements Tenant {
  readonly name: string;
  /** The id under which the store knows the hold. */
  readonly id: string;
  readonly token: number;
  readonly counts: Record<ModeKind, number> = { exclusive: 0, shared: 0, permits: 0 };
  /** How many of its entries are handles. */
  handles = 0;
  lost: LockLostError | undefined;
  /** Once this owner has let go, its lease may be serving another. */
  readonly #lease: Lease;
  readonly #listener: OwnerListener;
  #controller: AbortController | undefined;
  #ended = false;

  constructor(
    readonly leasing: Leasing,
    lease: Lease,
    /** If not, no call re-enters it. */
    readonly reentrant: boolean,
    listener: OwnerListener,
  ) {
    this.name = lease.ticket.name;
    this.id = lease.ticket.id;
    this.token = lease.token;
    this.#lease = lease;
    this.#listener = listener;
    lease.tenant = this;
  }

  ended(error: LockLostError | undefined): void {
    this.#ended = true;
    this.lost = error;
    if (error) this.#controller?.abort(error);
    this.#listener.ended(this, error);
  }

  /** Made on demand, since most bodies never look at it. */
  get signal(): AbortSignal {
    this.#controller ??= watchfulController(() => this.checkClock());
    if (this.lost) this.#controller.abort(this.lost);
    return this.#controller.signal;
  }

  /** Declares the loss at once if the lease has run out. */
  checkClock(): void {
    if (!this.#ended) this.#lease.checkNow();
  }

  get isValid(): boolean {
    return this.#lease.isValid;
  }

  async throwIfLost(): Promise<void> {
    await this.#lease.check();
    if (this.lost) throw this.lost;
  }

  async extend(ms: number): Promise<void> {
    await this.throwIfLost();
    await this.#lease.update(ms, this.leasing.unavailableMs);
  }

  keepUntil(time: number): Promise<void> {
    return this.#lease.keepUntil(time);
  }

  /** Has the store confirm the hold, and record the counts. */
  async confirmEntry(patience: Patience): Promise<void> {
    await this.throwIfLost();
    patience.signal?.throwIfAborted();
    this.#setCount();
    await this.#lease.update(0, patience.answerMs(this.leasing.unavailableMs), patience.signal);
  }

  /** Records that a section has left while others stay. If that fails, the next renewal does it. */
  async recordExit(onlyReadersStay: boolean): Promise<void> {
    this.#setCount();
    if (onlyReadersStay) this.#lease.downgrade();
    const checking = this.#lease.check();
    await this.#lease.update(0, TIDY_MS).catch(() => {});
    await checking;
    if (this.lost) throw this.lost;
  }

  release(): Promise<void> {
    this.#lease.count = 1;
    return this.#lease.release();
  }

  #setCount(): void {
    const { exclusive, shared, permits } = this.counts;
    this.#lease.count = Math.max(1, exclusive + shared + permits);
  }
}
