import { Node, Yallist } from 'yallist';
import { LockUnavailableError } from '../errors';
import { StoreError, type Reply } from '../stores/store';
import { backgroundInterval } from '../timers';

const TICK_MS = 50;

export function unavailable(name: string, { message, cause }: StoreError): LockUnavailableError {
  return new LockUnavailableError(name, message, cause);
}

export function silence(ms: number): StoreError {
  const cause = new Error(`no answer within ${ms} ms`);
  return new StoreError(`Redis cannot be reached (${cause.message}).`, cause, true, true);
}

export interface Errand<T> {
  readonly name: string;
  /** How long to go on without an answer. */
  readonly limitMs: number;
  attempt(reply: Reply<T>): void;
  /** @param repeated Whether an earlier attempt may have run too. */
  answered(answer: T, repeated: boolean): void;
  failed(error: Error): void;
  /** An attempt that was in flight has ended, after the request was stopped or had failed. */
  late?(): void;
}

/** One request to a store, repeated until it is answered. At most one attempt is in flight. */
export class Request<T = unknown> implements Reply<T> {
  /** Why the last attempt failed. */
  error: StoreError | undefined;
  readonly #errand: Errand<T>;
  readonly #place: Node<Request> = new Node(this);
  #mayHaveRun = false;
  #inFlight = true;
  #silentMs = 0;

  constructor(errand: Errand<T>, open: Yallist<Request>) {
    this.#errand = errand;
    open.pushNode(this.#place);
    errand.attempt(this);
  }

  get name(): string {
    return this.#errand.name;
  }

  resolve(answer: T): void {
    if (this.stop()) this.#errand.answered(answer, this.#mayHaveRun);
    else this.#errand.late?.();
  }

  reject(error: Error): void {
    this.#inFlight = false;
    const mayRun = error instanceof StoreError && error.mayRun;
    if (!this.#place.list) return mayRun ? this.#errand.late?.() : undefined;
    if (!(error instanceof StoreError)) return this.fail(error);
    this.error = error;
    this.#mayHaveRun ||= mayRun;
    if (!error.transient) this.#giveUp();
  }

  /** Counts ticks, not time: after a blocked event loop the answer may be waiting unread. */
  tick(): void {
    if (!this.#place.list) return;
    this.#silentMs += TICK_MS;
    if (this.#silentMs > this.#errand.limitMs) return this.#giveUp();
    if (this.#inFlight) return;
    this.#inFlight = true;
    this.#errand.attempt(this);
  }

  fail(error: Error): void {
    if (this.stop()) this.#errand.failed(error);
  }

  /** Returns false if it had ended already. */
  stop(): boolean {
    const { list } = this.#place;
    list?.removeNode(this.#place);
    return list !== undefined;
  }

  #giveUp(): void {
    this.fail(unavailable(this.name, this.error ?? silence(this.#errand.limitMs)));
  }
}

/** Times and repeats all of a client's requests on one timer, so that their repeats share a batch. */
export class Retrier {
  readonly #open = new Yallist<Request>();
  #timer: NodeJS.Timeout | undefined;

  start<T>(errand: Errand<T>): Request<T> {
    this.#timer ??= backgroundInterval(() => this.#tick(), TICK_MS);
    return new Request(errand, this.#open);
  }

  failAll(errorFor: (name: string) => Error): void {
    for (const request of this.#open.toArray() as Request[]) request.fail(errorFor(request.name));
    this.#tick();
  }

  #tick(): void {
    for (const request of this.#open.toArray() as Request[]) request.tick();
    if (this.#open.length > 0) return;
    clearInterval(this.#timer);
    this.#timer = undefined;
  }
}
