import type { LatchView, Round } from '../stores/latches';

/** A one-time notice that a latch may have changed. Until it comes, the latch's waiters share one read of it. */
class Wakeup {
  wake!: () => void;
  readonly woken = new Promise<void>((resolve) => (this.wake = resolve));
  readonly views = new Map<Round, Promise<LatchView>>();
}

/** Wakes a client's latch waiters: by message, or else at a heartbeat. */
export class LatchWakeups {
  readonly #wakeups = new Map<string, Wakeup>();

  /** Call this before reading the latch, so that a change right after the read still wakes the waiters. */
  next(name: string): Wakeup {
    if (!this.#wakeups.has(name)) this.#wakeups.set(name, new Wakeup());
    return this.#wakeups.get(name)!;
  }

  wake(name: string): void {
    this.#wakeups.get(name)?.wake();
    this.#wakeups.delete(name);
  }

  wakeAll(): void {
    for (const name of this.#wakeups.keys()) this.wake(name);
  }
}
