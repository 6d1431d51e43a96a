import { backgroundTimeout } from '../../timers';
import { isTransient, StoreError, type Reply } from '../store';

// Once a majority has answered, the rest get this long, or as long again as the majority took.
const STRAGGLER_MS = 10;

export function majorityOf(servers: number): number {
  return Math.floor(servers / 2) + 1;
}

/**
 * Collects one answer per server; with `isYes`, only until a majority says yes or cannot.
 * It fails unless a majority answers. A hung minority is not waited for.
 */
export class Poll<T> implements Reply<T> {
  readonly answers: T[] = [];
  ended = false;
  readonly #errors: Error[] = [];
  readonly #startedAt = performance.now();
  #yes = 0;
  #stragglers: NodeJS.Timeout | undefined;

  constructor(
    private readonly servers: number,
    private readonly outcome: Reply<Poll<T>>,
    private readonly isYes?: (answer: T) => boolean,
  ) {}

  /** Whether a majority said yes. */
  get carried(): boolean {
    return this.#yes >= majorityOf(this.servers);
  }

  resolve(answer: T): void {
    if (this.ended) return;
    this.answers.push(answer);
    if (this.isYes?.(answer)) this.#yes++;
    this.#count();
  }

  reject(error: Error): void {
    if (this.ended) return;
    this.#errors.push(error);
    this.#count();
  }

  /** The error for a poll that decided nothing. */
  noMajority(): Error {
    const final = this.#errors.filter((error) => !isTransient(error));
    if (final.length > this.servers - majorityOf(this.servers)) return final[0]!;
    const [first = new Error('The others did not answer in time.')] = this.#errors;
    const message = `no majority of the ${this.servers} servers agreed. ${first.message}`;
    return new StoreError(message, first instanceof StoreError ? first.cause : first, true, true);
  }

  #count(): void {
    const majority = majorityOf(this.servers);
    const open = this.servers - this.answers.length - this.#errors.length;
    const heard = this.answers.length >= majority;
    const decided = this.isYes ? this.carried || (heard && this.#yes + open < majority) : open === 0;
    if (decided || this.answers.length + open < majority) this.#end();
    else if (heard) {
      // setImmediate reads what has arrived, in case it was this process that was slow.
      const waitMs = Math.max(STRAGGLER_MS, performance.now() - this.#startedAt);
      this.#stragglers ??= backgroundTimeout(() => setImmediate(() => this.ended || this.#end()), waitMs);
    }
  }

  #end(): void {
    this.ended = true;
    clearTimeout(this.#stragglers);
    if (this.answers.length >= majorityOf(this.servers)) this.outcome.resolve(this);
    else this.outcome.reject(this.noMajority());
  }
}
