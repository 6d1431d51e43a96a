import { inRootContext } from '../../timers';
import { StoreError, type Release, type Ticket } from '../store';
import { Batch } from './batch';
import { failure } from './failures';
import type { Keys } from './keys';
import type { Link } from './link';
import type { Operation } from './operations';
import type { Topology } from './topology';
import type { WireNotice } from './wire';

// Small enough that a script is over in about a millisecond, and that Redis runs one while Node builds the next.
const MAX_OPERATIONS = 64;

/** The client that operations speak for, and what its store must hear of besides their answers. */
export interface Client {
  readonly keys: Keys;
  /** The part of lua/lib/sender.lua's argument that never changes. */
  readonly sender: string;
  readonly identityOf: (ticket: Ticket) => string;
  readonly redisson: boolean;
  waiting(name: string, now: number): void;
  replied(notices: WireNotice[] | undefined, confirmed: boolean): void;
  /** An operation on this lock may have run, and the notices in its reply are gone. */
  unanswered(name: string): void;
  acquireUnanswered(ticket: Ticket): void;
  kept(ticket: Ticket, release: Release): void;
}

/** Gathers the operations of one tick in batches, and hands each to the link that serves its slot. */
export class Batcher {
  /** The ids of the tickets whose heartbeat is under way. A release takes its id out. */
  readonly beating = new Set<string>();
  #pending: Batch[] = [];
  /** The batch that is being filled. Each slot has two, because heartbeats are sent separately. */
  readonly #open: (Batch | undefined)[] = [];

  constructor(
    private readonly topology: Topology,
    readonly client: Client,
  ) {}

  add(operation: Operation): void {
    const slot = this.client.keys.slot(operation.name);
    const isHeartbeat = operation.verb === 'heartbeat';
    let batch = this.#open[2 * slot + +isHeartbeat];
    if (!batch || batch.operations.length === MAX_OPERATIONS) {
      batch = this.#open[2 * slot + +isHeartbeat] = new Batch(this, slot, isHeartbeat);
      if (this.#pending.push(batch) === 1) inRootContext(this.#schedule);
    }
    batch.add(operation);
  }

  readonly #schedule = (): void => process.nextTick(this.flush);

  readonly flush = (): void => {
    const batches = this.#pending;
    this.#pending = [];
    for (const { slot, isHeartbeat } of batches) this.#open[2 * slot + +isHeartbeat] = undefined;
    this.#route(batches);
  };

  fail(operations: Operation[], error: Error, link: Link | undefined): void {
    const isStoreError = error instanceof StoreError;
    if (isStoreError && error.transient) {
      link?.leaveIfDemoted(error);
      this.topology.doubt();
    }
    for (const operation of operations) operation.fail(error);
    if (isStoreError && error.mayRun) for (const { name } of operations) this.client.unanswered(name);
  }

  #route(batches: Batch[], hasDiscovered = false): void {
    for (const batch of batches) (batch.link = this.topology.link(batch.slot))?.add(batch);
    for (const { link } of batches) link?.flush();
    const unrouted = batches.filter(({ link }) => !link);
    if (unrouted.length === 0) return;
    const failAll = (error: Error): void =>
      unrouted.forEach((batch) => batch.fail(failure(error, false, true)));
    if (hasDiscovered) failAll(new Error('no node of the Cluster serves its slot'));
    else this.topology.discover().then(() => this.#route(unrouted, true), failAll);
  }
}
