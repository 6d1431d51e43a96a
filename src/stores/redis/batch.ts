import { backgroundTimeout, inRootContext } from '../../timers';
import { StoreError } from '../store';
import { failure } from './failures';
import type { Keys } from './keys';
import type { Link, ScriptCall } from './link';
import { AcquireOperation, errorOf, type Operation, type Run } from './operations';
import type { Topology } from './topology';
import type { WireFailure, WireReply } from './wire';

// Small enough that a script is over in about a millisecond, and that Redis runs one while Node builds the next.
const MAX_OPERATIONS = 64;
const LATER_MS = 5;

export interface BatchListener {
  replied(reply: WireReply, run: Run): void;
  /** An operation on this lock may have run, and the notices in its reply are gone. */
  unanswered(name: string): void;
}

/** Gathers the operations of one tick, and sends them as one script run per slot. */
export class Batcher {
  readonly #topology: Topology;
  readonly #keys: Keys;
  /** The start of every request's JSON list. */
  readonly #opening: string;
  readonly #listener: BatchListener;
  #pending: Operation[] = [];
  #scheduled = false;
  #later: NodeJS.Timeout | undefined;

  /** @param sender What lua/lib/request.lua expects to be told about the client. */
  constructor(topology: Topology, keys: Keys, sender: unknown[], listener: BatchListener) {
    this.#topology = topology;
    this.#keys = keys;
    this.#opening = `${JSON.stringify(sender).slice(0, -1)},`;
    this.#listener = listener;
  }

  /** @param later Wait a few milliseconds for another operation to travel with. */
  add(operation: Operation, later = false): void {
    this.#pending.push(operation);
    if (this.#scheduled) return;
    if (later) {
      this.#later ??= backgroundTimeout(this.flush, LATER_MS);
    } else {
      this.#scheduled = true;
      inRootContext(this.#schedule);
    }
  }

  readonly #schedule = (): void => process.nextTick(this.flush);

  readonly flush = (): void => {
    this.#scheduled = false;
    if (this.#later) clearTimeout(this.#later);
    this.#later = undefined;
    const operations = this.#pending;
    if (operations.length === 0) return;
    this.#pending = [];
    this.#route(operations, true);
  };

  #route(operations: Operation[], mayDiscover: boolean): void {
    const open = new Map<number, Operation[]>();
    const calls = new Map<Link, ScriptCall[]>();
    const unrouted: Operation[] = [];
    for (const operation of operations) {
      const slot = this.#keys.slot(operation.name);
      const batch = open.get(slot);
      if (batch && batch.length < MAX_OPERATIONS) {
        batch.push(operation);
        continue;
      }
      const link = this.#topology.link(slot);
      if (!link) {
        unrouted.push(operation);
        continue;
      }
      const fresh = [operation];
      open.set(slot, fresh);
      if (!calls.has(link)) calls.set(link, []);
      calls.get(link)!.push(this.#callFor(link, slot, fresh));
    }
    for (const [link, itsCalls] of calls) link.run(itsCalls);
    if (unrouted.length === 0) return;

    const failAll = (error: Error): void => this.#fail(unrouted, failure(error, false, true));
    if (!mayDiscover) return failAll(new Error('no node of the Cluster serves its slot'));
    this.#topology.discover().then(() => this.#route(unrouted, false), failAll);
  }

  #callFor(link: Link, slot: number, operations: Operation[]): ScriptCall {
    let sentAt = 0;
    return {
      claims: () => operations.some((operation) => operation.claims),
      waits: () => operations.some((operation) => operation instanceof AcquireOperation),
      encode: () => {
        const keys = this.#keys.declared(slot, operations);
        sentAt = Math.floor(performance.now());
        const input: unknown[] = [sentAt, link.hasJustReconnected(sentAt)];
        for (const operation of operations) operation.encode(input);
        return [String(keys.length), ...keys, this.#opening + JSON.stringify(input).slice(1)];
      },
      succeed: (text, confirmed) => {
        const reply = JSON.parse(text) as WireReply;
        const run = { sentAt, confirmed };
        for (let i = 0; i < operations.length; i++) {
          const operation = operations[i]!;
          const result = reply.results[i];
          const error = typeof result === 'object' && errorOf(result as WireFailure, operation);
          if (error) this.#fail([operation], error, link);
          else operation.succeed(result as never, run);
        }
        this.#listener.replied(reply, run);
      },
      fail: (error) => {
        this.#fail(operations, error, link);
        if (error.mayRun) for (const { name } of operations) this.#listener.unanswered(name);
      },
    };
  }

  #fail(operations: Operation[], error: Error, link?: Link): void {
    if (error instanceof StoreError && error.transient) {
      link?.leaveIfDemoted(error);
      this.#topology.doubt();
    }
    for (const operation of operations) operation.fail(error);
  }
}
