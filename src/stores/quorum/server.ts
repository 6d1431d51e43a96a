import { atMost } from '../../timers';
import { StoreError, type Reply, type Store } from '../store';

const PROBE_MS = 100;
const CLOSE_MS = 500;

/** One server of a quorum. While it is failing it gets a probe now and then, not the whole load. */
export class Server {
  #failure: StoreError | undefined;
  #probeAt = 0;
  readonly #releases = new Set<Promise<unknown>>();

  constructor(readonly store: Store) {}

  ask<T>(request: (store: Store, reply: Reply<T>) => void): Promise<T> {
    return new Promise((resolve, reject) => {
      if (this.#failure) {
        if (performance.now() < this.#probeAt) throw this.#failure;
        this.#probeAt = performance.now() + PROBE_MS;
      }
      request(this.store, {
        resolve: (answer) => {
          this.#failure = undefined;
          resolve(answer);
        },
        reject: (error) => {
          if (error instanceof StoreError && error.transient && !error.mayRun) {
            this.#failure = error;
            this.#probeAt = performance.now() + PROBE_MS;
          }
          reject(error);
        },
      });
    });
  }

  /** A release that waits for the answer to its acquire must still go out before the connection closes. */
  beforeClose(sending: Promise<void>): void {
    this.#releases.add(sending);
    void sending.then(() => this.#releases.delete(sending));
  }

  async close(): Promise<void> {
    await atMost(CLOSE_MS, Promise.allSettled(this.#releases));
    await this.store.close();
  }
}
