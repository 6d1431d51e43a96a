import { setTimeout as sleep } from 'node:timers/promises';
import type { Hold, LockLostError } from '../../index';

const EXTENSIONS_PER_LEASE = 6;

/** Milliseconds on the monotonic clock that all processes of a machine share. */
export const machineNow = (): number => Number(process.hrtime.bigint()) / 1e6;

/**
 * By when a command must be dead. A hold's signal aborts only just before the lease ends, too late to stop a
 * command in good order. So this extends the lease itself, and knows how long it lasts.
 */
export class Deadline {
  /** On `machineNow`. It leaves time for the kill, and for a server whose clock runs fast. */
  at = 0;
  onMove: (() => void) | undefined;
  readonly #hold: Hold;
  readonly #leaseMs: number;
  readonly #noticeMs: number;
  readonly #near = new AbortController();
  readonly #stopped = new AbortController();
  #timer: NodeJS.Timeout | undefined;

  constructor(hold: Hold, leaseMs: number, killAfterMs: number) {
    this.#hold = hold;
    this.#leaseMs = leaseMs;
    // Most of the lease is kept for riding out an outage.
    this.#noticeMs = Math.min(killAfterMs, leaseMs / 3);
    hold.signal.addEventListener('abort', () => {
      // The signal came before our own deadline, so the machine must have been suspended.
      if ((hold.signal.reason as LockLostError).reason === 'expired') this.at = 0;
      this.#near.abort();
    });
  }

  /** Aborts when it is time for SIGTERM: the lock is lost, or is about to be. */
  get near(): AbortSignal {
    return this.#near.signal;
  }

  get leftMs(): number {
    return this.at - machineNow();
  }

  /** Resolves once the deadline is known. */
  async start(): Promise<void> {
    await this.#extend();
    void this.#keepExtending();
  }

  stop(): void {
    this.#stopped.abort();
    clearTimeout(this.#timer);
  }

  async #keepExtending(): Promise<void> {
    const { signal } = this.#stopped;
    while (!signal.aborted && !this.#hold.signal.aborted) {
      // A failure leaves the deadline where it is.
      await Promise.allSettled([
        this.#extend(),
        sleep(this.#leaseMs / EXTENSIONS_PER_LEASE, undefined, { signal }),
      ]);
    }
  }

  async #extend(): Promise<void> {
    const leaseMs = this.#leaseMs;
    const sentAt = machineNow();
    await this.#hold.extend(leaseMs);
    if (this.#stopped.signal.aborted) return;
    this.at = sentAt + leaseMs - leaseMs / 100 - Math.min(leaseMs / 10, 500);
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#near.abort(), Math.max(0, this.leftMs - this.#noticeMs));
    this.onMove?.();
  }
}
