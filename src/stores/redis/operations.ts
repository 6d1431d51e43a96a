// One class for each kind of operation in lua/: what it sends, and what its result means.
import { kindConflict, LockUsageError } from '../../errors';
import { quote } from '../../printable';
import {
  StoreError,
  type Busy,
  type Grant,
  type IfBusy,
  type Queued,
  type Release,
  type Renewal,
  type Reply,
  type Ticket,
} from '../store';
import { failure, refusal } from './failures';
import * as wire from './wire';

/** What the operations of one script run have in common. */
export interface Run {
  /** On the monotonic clock; no lease that this run gave began earlier. */
  readonly sentAt: number;
  readonly confirmed: boolean | StoreError;
}

/** What the store must hear of besides the answer. */
export interface Aftercare {
  waiting(name: string, now: number): void;
  acquireUnanswered(ticket: Ticket): void;
}

export interface Operation {
  readonly name: string;
  /** Whether it may grant or renew, which replicas must confirm. */
  readonly claims: boolean;
  /** Appends its name, the number of its arguments, and those. */
  encode(input: unknown[]): void;
  succeed(result: never, run: Run): void;
  fail(error: Error): void;
}

/** The error that an operation's result stands for, if it is one. */
export function errorOf(
  { refused, detail = '', failed }: wire.WireFailure,
  operation: Operation,
): Error | undefined {
  if (refused === 'kind' && operation instanceof AcquireOperation) {
    return kindConflict(operation.name, wire.decodeMode(detail), operation.ticket.mode);
  }
  if (refused === 'foreign') {
    return new LockUsageError(
      operation.name,
      `cannot use the key ${quote(detail)}, which holds other data and was left alone. Choose another name or prefix.`,
    );
  }
  if (failed === undefined) return undefined;
  const { message, cause, transient } = refusal(new Error(failed));
  return new StoreError(message, cause, transient, true);
}

export class AcquireOperation implements Operation {
  constructor(
    readonly ticket: Ticket,
    private readonly ifBusy: Exclude<IfBusy, 'queue-later'>,
    private readonly reply: Reply<Grant | Queued | Busy>,
    private readonly aftercare: Aftercare,
  ) {}

  get name(): string {
    return this.ticket.name;
  }

  /** A heartbeat rarely finds a grant, which a renewal then confirms. */
  get claims(): boolean {
    return !this.ticket.rank;
  }

  encode(input: unknown[]): void {
    const { id, mode, leaseMs, rank, holding, proposal } = this.ticket;
    const hasMore = rank || holding || proposal;
    input.push('acquire', hasMore ? 7 : 4, id, wire.encodeMode(mode), `${leaseMs}`, this.ifBusy);
    if (hasMore) input.push(rank ?? false, holding ?? false, proposal ?? false);
  }

  succeed(result: string | wire.WireQueued | wire.WireBusy, { sentAt, confirmed }: Run): void {
    const { name, leaseMs } = this.ticket;
    // A heartbeat is repeated at once, on a new connection.
    if (confirmed instanceof StoreError && (typeof result === 'string' || this.ticket.rank))
      return this.fail(confirmed);
    if (typeof result === 'string') {
      const standing = confirmed ? 'full' : 'unconfirmed';
      return this.reply.resolve({
        type: 'granted',
        token: Number(result),
        turns: 1,
        expiresAt: sentAt + leaseMs,
        standing,
      });
    }
    if (this.ifBusy !== 'fail') this.aftercare.waiting(name, sentAt);
    if ('waiting' in result) this.reply.resolve(wire.decodeBusy(name, result));
    else this.reply.resolve({ type: 'queued', rank: result.rank, epoch: result.epoch, wakeMs: result.wake });
  }

  fail(error: Error): void {
    if (error instanceof StoreError && error.mayRun) this.aftercare.acquireUnanswered(this.ticket);
    this.reply.reject(error);
  }
}

export class RenewOperation implements Operation {
  constructor(
    private readonly ticket: Ticket,
    private readonly renewal: Renewal,
    private readonly reply: Reply<boolean>,
  ) {}

  get name(): string {
    return this.ticket.name;
  }

  get claims(): boolean {
    return this.renewal.leaseMs > 0;
  }

  encode(input: unknown[]): void {
    const { token, leaseMs, count, adopt = false } = this.renewal;
    input.push(
      'renew',
      6,
      this.ticket.id,
      `${token}`,
      wire.encodeMode(this.ticket.mode),
      leaseMs,
      `${count}`,
      adopt,
    );
  }

  succeed(held: boolean, { confirmed }: Run): void {
    if (!held || !this.claims || confirmed === true) this.reply.resolve(held);
    else this.fail(confirmed || failure(new Error('a replica joined during the renewal'), true));
  }

  fail(error: Error): void {
    this.reply.reject(error);
  }
}

export class ReleaseOperation implements Operation {
  readonly claims = false;

  constructor(
    private readonly ticket: Ticket,
    private readonly release: Release,
    private readonly reply: Reply<true | Busy>,
  ) {}

  get name(): string {
    return this.ticket.name;
  }

  encode(input: unknown[]): void {
    const { id, mode } = this.ticket;
    const { token, keepMs, relayed = false } = this.release;
    const fence = token !== undefined && mode.kind === 'exclusive' && `${token}`;
    if (keepMs || relayed) input.push('release', 4, id, fence, keepMs || false, relayed);
    else input.push('release', 2, id, fence);
  }

  succeed(result: true | wire.WireBusy): void {
    this.reply.resolve(result === true || wire.decodeBusy(this.name, result));
  }

  fail(error: Error): void {
    this.reply.reject(error);
  }
}

/** An operation without a ticket, whose result is passed on as it is. */
export class QueryOperation<T> implements Operation {
  readonly claims = false;

  constructor(
    readonly name: string,
    private readonly call: [operation: string, ...args: string[]],
    private readonly reply: Reply<T>,
  ) {}

  encode(input: unknown[]): void {
    const [operation, ...args] = this.call;
    input.push(operation, args.length, ...args);
  }

  succeed(result: T): void {
    this.reply.resolve(result);
  }

  fail(error: Error): void {
    this.reply.reject(error);
  }
}
