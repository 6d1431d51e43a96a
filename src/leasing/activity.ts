import { backgroundInterval } from '../timers';

/** Counts waits, holds and queries. The process stays alive for these, and for nothing else of ours. */
export class Activity {
  readonly #keepAlive = backgroundInterval(() => {}, 2 ** 30);
  count = 0;
  #onIdle: (() => void)[] = [];

  begin(): void {
    if (this.count++ === 0) this.#keepAlive.ref();
  }

  end(): void {
    if (--this.count > 0) return;
    this.#keepAlive.unref();
    if (this.#onIdle.length > 0) for (const resolve of this.#onIdle.splice(0)) resolve();
  }

  idle(): Promise<void> {
    return this.count === 0 ? Promise.resolve() : new Promise((resolve) => this.#onIdle.push(resolve));
  }

  stop(): void {
    clearInterval(this.#keepAlive);
  }
}
