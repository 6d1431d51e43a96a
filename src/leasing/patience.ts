const abortCallbacks = new WeakMap<AbortSignal, Set<() => void>>();

/**
 * Calls back when `signal` aborts, and returns the way to stop. All callbacks share one listener:
 * an EventTarget gets slow, and warns, when thousands of waiters share a signal.
 */
export function onAbort(signal: AbortSignal, callback: () => void): () => void {
  let callbacks = abortCallbacks.get(signal);
  if (!callbacks) {
    const all = (callbacks = new Set());
    abortCallbacks.set(signal, all);
    signal.addEventListener('abort', () => all.forEach((each) => each()), { once: true });
  }
  callbacks.add(callback);
  return () => callbacks.delete(callback);
}

// A short `waitMs` must not turn an ordinary round trip into an outage.
export const MIN_ANSWER_MS = 1000;

/** How long one call is willing to wait, over all the locks and turns that it needs. */
export class Patience {
  readonly startedAt = performance.now();

  /** @param waitMs Infinity for no limit. */
  constructor(
    readonly waitMs: number,
    readonly signal: AbortSignal | undefined,
  ) {}

  get leftMs(): number {
    return this.waitMs === Infinity
      ? Infinity
      : Math.max(0, this.startedAt + this.waitMs - performance.now());
  }

  /** How long to wait for Redis to answer at all. */
  answerMs(unavailableMs: number): number {
    return this.waitMs === 0 ? unavailableMs : Math.min(unavailableMs, Math.max(this.waitMs, MIN_ANSWER_MS));
  }

  /** Calls back when the time is up. */
  timer(callback: () => void): NodeJS.Timeout | undefined {
    return this.waitMs === Infinity ? undefined : setTimeout(callback, Math.ceil(this.leftMs));
  }
}
