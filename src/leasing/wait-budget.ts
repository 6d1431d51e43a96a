import { onAbort } from '../signals';
import { MIN_ANSWER_MS } from './retry';

/** How long one call is willing to wait, over all the locks and turns that it needs. */
export class WaitBudget {
  readonly startedAt = performance.now();

  /** @param waitMs Infinity for no limit. */
  constructor(
    readonly waitMs: number,
    readonly signal: AbortSignal | undefined,
    private readonly onlyTries = false,
  ) {}

  /** For a multi-lock's try of one member. It does not queue, but gives Redis as long to answer as the call does. */
  forTry(): WaitBudget {
    return new WaitBudget(this.waitMs, this.signal, true);
  }

  get leftMs(): number {
    if (this.onlyTries) return 0;
    if (this.waitMs === Infinity) return Infinity;
    return Math.max(0, this.startedAt + this.waitMs - performance.now());
  }

  /** How long to wait for Redis to answer at all. */
  answerMs(unavailableMs: number): number {
    return this.waitMs === 0 ? unavailableMs : Math.min(unavailableMs, Math.max(this.waitMs, MIN_ANSWER_MS));
  }

  /** Gives false if the time is up before `event` settles. */
  waitFor(event: Promise<unknown>): Promise<boolean> {
    const { signal } = this;
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const stop = (): void => (clearTimeout(timer), unlisten?.());
      const timer = this.timer(() => (stop(), resolve(false)));
      const unlisten = signal && onAbort(signal, () => (stop(), reject(signal.reason)));
      void event.then(() => (stop(), resolve(true)));
    });
  }

  /** Calls back when the time is up. */
  timer(callback: () => void): NodeJS.Timeout | undefined {
    const { leftMs } = this;
    return leftMs === Infinity ? undefined : setTimeout(callback, Math.ceil(leftMs));
  }
}
