import { LockUnavailableError } from '../errors';
import { StoreError } from '../stores/store';
import { backgroundInterval } from '../timers';

const TICK_MS = 50;

export function unavailable(
  name: string,
  { message, cause }: Pick<StoreError, 'message' | 'cause'>,
): LockUnavailableError {
  return new LockUnavailableError(name, message, cause);
}

export interface Errand<T> {
  readonly name: string;
  /** How long to go on without an answer. */
  readonly limitMs: number;
  attempt(): Promise<T>;
  /** @param repeated Whether an earlier attempt may have run too. */
  answered(answer: T, repeated: boolean): void;
  failed(error: Error): void;
  /** An attempt that was in flight has ended, after the request was stopped or had failed. */
  late?(): void;
}

/** One request to a store, repeated until it is answered. At most one attempt is in flight. */
export class Request<T = unknown> {
  /** Why the last attempt failed. */
  error: StoreError | undefined;
  /** Whether any attempt may have reached the store. */
  #mayHaveRun = false;
  readonly #errand: Errand<T>;
  readonly #open: Set<Request>;
  #inFlight = false;
  #silentMs = 0;

  constructor(errand: Errand<T>, open: Set<Request>) {
    this.#errand = errand;
    this.#open = open;
    open.add(this);
    this.#attempt();
  }

  get name(): string {
    return this.#errand.name;
  }

  /** Counts ticks, not time: after a blocked event loop the answer may be waiting unread. */
  tick(): void {
    this.#silentMs += TICK_MS;
    if (this.#silentMs > this.#errand.limitMs) this.#giveUp();
    else if (!this.#inFlight) this.#attempt();
  }

  fail(error: Error): void {
    if (this.stop()) this.#errand.failed(error);
  }

  /** Returns false if it had ended already. */
  stop(): boolean {
    return this.#open.delete(this);
  }

  #giveUp(): void {
    const silence = new Error(`no answer within ${Math.ceil(this.#errand.limitMs)} ms`);
    this.fail(
      unavailable(
        this.name,
        this.error ?? { message: `Redis cannot be reached (${silence.message}).`, cause: silence },
      ),
    );
  }

  #attempt(): void {
    this.#inFlight = true;
    this.#errand.attempt().then(
      (answer) => {
        if (this.stop()) this.#errand.answered(answer, this.#mayHaveRun);
        else this.#errand.late?.();
      },
      (error: Error) => {
        this.#inFlight = false;
        const mayRun = error instanceof StoreError && error.mayRun;
        if (!this.#open.has(this)) return mayRun && this.#errand.late?.();
        if (!(error instanceof StoreError)) return this.fail(error);
        this.error = error;
        this.#mayHaveRun ||= mayRun;
        if (!error.transient) this.#giveUp();
      },
    );
  }
}

/** Times and repeats all of a client's requests on one timer, so that their repeats share a batch. */
export class Retrier {
  readonly #open = new Set<Request>();
  #timer: NodeJS.Timeout | undefined;

  start<T>(errand: Errand<T>): Request<T> {
    this.#timer ??= backgroundInterval(() => this.#tick(), TICK_MS);
    return new Request(errand, this.#open);
  }

  failAll(errorFor: (name: string) => Error): void {
    for (const request of this.#open) request.fail(errorFor(request.name));
    this.#tick();
  }

  #tick(): void {
    for (const request of Array.from(this.#open)) if (this.#open.has(request)) request.tick();
    if (this.#open.size > 0) return;
    clearInterval(this.#timer);
    this.#timer = undefined;
  }
}
