import { soon } from '../../timers';
import { isTransient, type Reply, type Store, type StoreError } from '../store';

const PROBE_MS = 100;

/** One server of a quorum. While it is failing it gets a probe now and then, not the whole load. */
export class Server {
  #failure: StoreError | undefined;
  #probeAt = 0;

  constructor(readonly store: Store) {}

  ask<T>(request: (store: Store, reply: Reply<T>) => void, reply: Reply<T>): void {
    const failure = this.#failure;
    if (failure && performance.now() < this.#probeAt) return soon(() => reply.reject(failure));
    if (failure) this.#probeAt = performance.now() + PROBE_MS;
    request(this.store, {
      resolve: (answer) => {
        this.#failure = undefined;
        reply.resolve(answer);
      },
      reject: (error) => {
        if (isTransient(error) && !error.mayRun) {
          this.#failure = error;
          this.#probeAt = performance.now() + PROBE_MS;
        }
        reply.reject(error);
      },
    });
  }
}
