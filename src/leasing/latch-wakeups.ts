import { HEARTBEAT_MS } from '../stores/store';
import type { LatchView, Round } from '../stores/latches';
import { inRootContext } from '../timers';

/** A one-time notice that a latch may have changed. Until it comes, the latch's waiters share one read of it. */
export class Wakeup {
  wake!: () => void;
  readonly woken = new Promise<void>((resolve) => (this.wake = resolve));
  readonly views = new Map<Round, Promise<LatchView>>();
}

/** Wakes a client's latch waiters: by message, or else at a heartbeat, whose timer keeps the process alive. */
export class LatchWakeups {
  isClosed = false;
  readonly #wakeups = new Map<string, Wakeup>();
  readonly #waiters = new Set<() => void>();
  #heartbeat: NodeJS.Timeout | undefined;

  /** Adds a waiter, and returns the function that removes it. */
  join(onClose: () => void): () => void {
    this.#waiters.add(onClose);
    this.#heartbeat ??= inRootContext(() => setInterval(() => this.wakeAll(), HEARTBEAT_MS));
    return () => {
      this.#waiters.delete(onClose);
      if (this.#waiters.size > 0) return;
      clearInterval(this.#heartbeat);
      this.#heartbeat = undefined;
      this.#wakeups.clear();
    };
  }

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

  close(): void {
    this.isClosed = true;
    for (const onClose of this.#waiters) onClose();
  }
}
