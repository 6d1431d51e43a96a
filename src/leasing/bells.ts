import { HEARTBEAT_MS } from '../stores/store';
import type { LatchView, Round } from '../stores/latches';
import { inRootContext } from '../timers';

/** A one-time notice that a latch may have changed. Until it comes, the latch's waiters share one read of it. */
export class Bell {
  ring!: () => void;
  readonly rung = new Promise<void>((resolve) => (this.ring = resolve));
  readonly views = new Map<Round, Promise<LatchView>>();
}

/** Wakes a client's latch waiters: by message, or else at a heartbeat, whose timer keeps the process alive. */
export class Bells {
  isClosed = false;
  readonly #bells = new Map<string, Bell>();
  readonly #waiters = new Set<() => void>();
  #heartbeat: NodeJS.Timeout | undefined;

  /** Adds a waiter, and returns the function that removes it. */
  join(onClose: () => void): () => void {
    this.#waiters.add(onClose);
    this.#heartbeat ??= inRootContext(() => setInterval(() => this.ringAll(), HEARTBEAT_MS));
    return () => {
      this.#waiters.delete(onClose);
      if (this.#waiters.size > 0) return;
      clearInterval(this.#heartbeat);
      this.#heartbeat = undefined;
      this.#bells.clear();
    };
  }

  /** Call this before reading the latch, so that a change right after the read still rings the bell. */
  next(name: string): Bell {
    if (!this.#bells.has(name)) this.#bells.set(name, new Bell());
    return this.#bells.get(name)!;
  }

  ring(name: string): void {
    this.#bells.get(name)?.ring();
    this.#bells.delete(name);
  }

  ringAll(): void {
    for (const name of this.#bells.keys()) this.ring(name);
  }

  close(): void {
    this.isClosed = true;
    for (const onClose of this.#waiters) onClose();
  }
}
