import type { LockState } from '../../../state';
import type { Connection } from '../connection/connection';
import { isReply, refusal } from '../connection/failures';
import type { Operation, Outcome } from '../protocol/operation';
import type { Settings } from '../settings';
import { Eviction } from './eviction';
import { Grace } from './grace';
import { infoField } from './replication/info';
import type { Peers } from './replication/peers';
import { Replicas } from './replication/replicas';

/** What goes with one run of a script. lua/safety/guard.lua takes the keys and arguments, if there are any. */
export interface Precautions {
  readonly keys: string[];
  readonly args: string[];
  /** Call when the script has replied. */
  outcome(): Outcome | Promise<Outcome>;
}

/** Keeps one primary from granting a lock twice: after it has forgotten, evicted, or been replaced. */
export class Guard {
  readonly grace: Grace;
  readonly #eviction: Eviction;
  readonly #replicas: Replicas;
  #server = '';

  constructor(
    private readonly settings: Settings,
    peers: Peers,
  ) {
    this.grace = new Grace(settings);
    this.#eviction = new Eviction(settings.acceptEviction);
    this.#replicas = new Replicas(settings.replicas, settings.listener.warn, peers);
  }

  /** Whether a grant from the queue counts as it is: no replica must confirm it, and no ledger record it. */
  get queueGrantsStand(): boolean {
    return !this.#replicas.mustConfirm && !this.#eviction.needsLedger;
  }

  /** What `inspect` shows of it. */
  get state(): Partial<LockState> {
    const graceLeftMs = this.grace.leftMs();
    return graceLeftMs ? { graceLeftMs } : {};
  }

  /**
   * Call on each new connection, before any request.
   * @param wasKeptOut Whether this client has just failed to connect.
   */
  async examine(connection: Connection, slot: number, wasKeptOut: boolean): Promise<void> {
    const identify = (info: string): Promise<void> => {
      this.#eviction.read(info);
      this.#server = infoField(info, 'run_id') ?? `${performance.now()}`;
      return this.grace.check(connection, slot, info, wasKeptOut);
    };
    const info = connection.answer(connection.redis.info()).catch((error: Error) => {
      if (!isReply(error) || refusal(error).transient) throw error;
      return '';
    });
    await Promise.all([this.#replicas.count(connection), info.then(identify)]);
    this.#replicas.connectedAt = performance.now();
  }

  /** For a Cluster node that has taken over the slots of another. */
  succeed(predecessor: Guard): void {
    this.grace.succeed(predecessor.grace);
  }

  /** Call right before the operations are written to the connection. */
  prepare(connection: Connection, slot: number, operations: Operation[], sentAt: number): Precautions {
    const replicas = this.#replicas;
    const eviction = this.#eviction;
    const mayGrant = operations.some((operation) => operation.mayGrant);
    // Asking the replicas is also how a client learns that its primary was replaced. A waiter needs that, and so
    // does a fixed lease that a replica may have missed.
    const waits = replicas.mustConfirm && operations.some(({ verb }) => /acquire|heartbeat/.test(verb));
    const isInDoubt = replicas.areMissing && operations.some(({ verb }) => verb === 'renew');
    if (mayGrant || waits) replicas.recountIfDue(connection);
    if (mayGrant) eviction.recheck(connection, sentAt);
    const confirming =
      replicas.mustConfirm && (mayGrant || waits || isInDoubt) && replicas.confirm(connection);

    const recovery = this.grace.recoveryAt(sentAt);
    const outcomeOf = (confirmed: Outcome['confirmed']): Outcome => {
      const queueGrantsStand = confirmed === true && !eviction.needsLedger;
      return {
        sentAt,
        confirmed,
        queueGrantsStand,
        recovery,
        refusal: eviction.refusal,
        server: this.#server,
      };
    };
    const ledger = eviction.needsLedger ? 'ledger' : '';
    return {
      keys: ledger ? [this.settings.keys.helperPrefix(slot) + ledger] : [],
      args: recovery || ledger ? [`${this.grace.leftMs(sentAt) || ''}`, ledger] : [],
      outcome: () => (confirming ? confirming.then(outcomeOf) : outcomeOf(!replicas.mustConfirm)),
    };
  }
}
