import { inRootContext } from '../../../timers';
import { failure } from '../connection/failures';
import type { Operation } from '../protocol/operation';
import { Batch, type BatchHost } from './batch';

// Small enough that a script is over in about a millisecond, and that Redis runs one while Node builds the next.
const MAX_OPERATIONS = 64;

/** Gathers the operations of one tick in batches, and hands each to the primary that serves its slot. */
export class Batcher {
  #pending: Batch[] = [];
  /** The batch that is being filled. Each slot has two, because heartbeats are sent separately. */
  readonly #open: (Batch | undefined)[] = [];

  constructor(private readonly host: BatchHost) {}

  add(operation: Operation): void {
    const slot = this.host.keys.slot(operation.name);
    const isHeartbeat = operation.verb === 'heartbeat';
    let batch = this.#open[2 * slot + +isHeartbeat];
    if (!batch || batch.operations.length === MAX_OPERATIONS) {
      batch = this.#open[2 * slot + +isHeartbeat] = new Batch(this.host, slot, isHeartbeat);
      if (this.#pending.push(batch) === 1) inRootContext(this.#schedule);
    }
    batch.operations.push(operation);
  }

  readonly #schedule = (): void => process.nextTick(this.#send);

  /** In the root context, since the replies are handled in the same. */
  flush(): void {
    if (this.#pending.length > 0) inRootContext(this.#send);
  }

  readonly #send = (): void => {
    const batches = this.#pending;
    this.#pending = [];
    for (const { slot, isHeartbeat } of batches) this.#open[2 * slot + +isHeartbeat] = undefined;
    this.#route(batches);
  };

  #route(batches: Batch[], hasDiscovered = false): void {
    for (const batch of batches) (batch.primary = this.host.topology.primary(batch.slot))?.add(batch);
    for (const { primary } of batches) primary?.flush();
    const unrouted = batches.filter(({ primary }) => !primary);
    if (unrouted.length === 0) return;
    const failAll = (error: Error): void =>
      unrouted.forEach((batch) => batch.fail(failure(error, false, true)));
    if (hasDiscovered) failAll(new Error('no node of the Cluster serves its slot'));
    else this.host.topology.discover().then(() => this.#route(unrouted, true), failAll);
  }
}
