// Smaller jumps are covered by a lease's safety margin, or are ordinary corrections of the wall clock.
const LEAST_SKIP_MS = 50;

/**
 * The clock for leases: `performance.now()` plus any time that the machine was suspended. `performance.now()` stops
 * during a suspension, while leases in Redis run on. Only a forward jump of the wall clock reveals that.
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
