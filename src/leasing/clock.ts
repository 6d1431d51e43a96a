// Less than this is within a lease's safety margin, or is the wall clock being trimmed.
const LEAST_SKIP_MS = 50;

/**
 * The clock of leases: `performance.now()`, plus the time that it has skipped. It stands still while the machine
 * is suspended, and leases in Redis do not. Only the wall clock shows that, by a jump forward.
 */
export class Clock {
  skippedMs = 0;
  readonly #followsWall: boolean;
  #wallAheadMs = Date.now() - performance.now();

  constructor(followsWall: boolean) {
    this.#followsWall = followsWall;
  }

  now(): number {
    const time = performance.now();
    if (this.#followsWall && Math.abs(Date.now() - time - this.#wallAheadMs) > LEAST_SKIP_MS) {
      // Read again, wall first, so that a pause between two readings does not pass for a jump.
      const wallAheadMs = Date.now() - performance.now();
      this.skippedMs += Math.max(0, wallAheadMs - this.#wallAheadMs);
      this.#wallAheadMs = wallAheadMs;
    }
    return time + this.skippedMs;
  }
}
