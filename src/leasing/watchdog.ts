import { setImmediate as nextTurn } from 'node:timers/promises';
import { backgroundInterval } from '../timers';
import type { Lease } from './lease';
import { Registry } from './registry';

// The more often, the longer the outage that a lease survives: here, four fifths of it.
const ROUNDS_PER_LEASE = 6;
const LEASES_PER_TURN = 512;

/** Knows every owner's lease by its ticket, and renews them all from one timer. */
export class Watchdog {
  readonly leases = new Registry<Lease>();
  readonly #timer: NodeJS.Timeout;

  constructor(watchdogMs: number) {
    this.#timer = backgroundInterval(() => void this.#round(false), watchdogMs / ROUNDS_PER_LEASE);
  }

  /** Finds out now whether any hold is gone. */
  checkAll(): void {
    void this.#round(true);
  }

  stop(): void {
    clearInterval(this.#timer);
  }

  async #round(fixedToo: boolean): Promise<void> {
    let renewed = 0;
    for (const lease of this.leases.toArray()) {
      if (fixedToo || !lease.fixed) lease.renew();
      // Its timer does not count the time in which the machine was suspended.
      else void lease.check();
      // Sends this batch and lets the application run.
      if (++renewed % LEASES_PER_TURN === 0) await nextTurn();
    }
  }
}
