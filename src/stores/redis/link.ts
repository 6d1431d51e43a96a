import type { Warn } from '../../events';
import { inRootContext } from '../../timers';
import type { StoreError } from '../store';
import type { Batch } from './batch';
import { Connection, type Dial } from './connection';
import { Eviction } from './eviction';
import { failure, isReply, refusal } from './failures';
import { Grace, type GraceSettings } from './grace';
import { SCRIPTS } from './lua-source';
import { Replicas } from './replicas';
import { infoField } from './replication';
import type { Witnesses } from './witnesses';

const REDIAL_MS = 40;
const KEPT_OUT_MS = 2000;
const SUSPECT_MS = 400;
// As long as a waiter lasts without a heartbeat.
const RECONNECTED_MS = 5000;
// A request waits behind at most this many heartbeats, which take Redis about 10 ms.
const MAX_HEARTBEATS = 1024;
// But this many go in each millisecond regardless, or a flood of requests would cost the waiters their places.
const LEAST_HEARTBEATS = 32;

export interface LinkSettings extends GraceSettings {
  readonly stallMs: number;
  readonly replicas: number | undefined;
  readonly acceptEviction: boolean;
  readonly redisson: boolean;
  readonly warn: Warn;
  /** The key of a server's grace, given one of its slots. */
  keyOfGrace(slot: number): string;
  /** A connection that was in use has ended. */
  disconnected(): void;
}

/** Never fails: a script that is missing is sent whole. */
function loadScripts(connection: Connection, { redisson }: LinkSettings): Promise<unknown> {
  const scripts = Object.values(SCRIPTS).filter((script) => redisson || script !== SCRIPTS.redisson);
  const loads = scripts.map(({ source }) => connection.redis.script('LOAD', source));
  return connection.answer(Promise.allSettled(loads));
}

/** The way to one primary: runs batches there, on a new connection whenever the last has failed. */
export class Link {
  readonly dial: Dial;
  readonly grace: Grace;
  readonly eviction: Eviction;
  /** A slot that the server has. */
  slot = 0;
  /** Changes when the server restarts or is replaced, or with each connection if it does not say. */
  server = '';
  readonly #settings: LinkSettings;
  readonly #replicas: Replicas;
  /** The newest connection, and the same once it is ready for batches. */
  #dialled: Connection | undefined;
  #connection: Connection | undefined;
  #opened: Promise<Connection> | undefined;
  #batches: Batch[] = [];
  readonly #heartbeats: { batch: Batch; dueAt: number }[] = [];
  #heartbeatsUnderWay = 0;
  /** While connecting or loading the scripts. */
  #paused = false;
  /** The newest WAIT, and the same until it has been sent. */
  #lastWait: Promise<unknown> = Promise.resolve();
  #nextWait: Promise<true | StoreError> | undefined;
  #refused: { error: unknown; until: number } | undefined;
  #connectedAt = 0;
  #reconnectedAt = -Infinity;
  #closed = false;

  constructor(dial: Dial, settings: LinkSettings, witnesses: Witnesses) {
    this.dial = dial;
    this.#settings = settings;
    this.grace = new Grace(settings, () => settings.keyOfGrace(this.slot));
    this.eviction = new Eviction(settings.acceptEviction);
    this.#replicas = new Replicas(settings.replicas, settings.warn, witnesses);
  }

  get #needsConfirmation(): boolean {
    return this.#replicas.mustConfirm;
  }

  /** Whether a grant from the queue counts as it is: no replica must confirm it, and no ledger record it. */
  get grantsStand(): boolean {
    return this.#connection !== undefined && !this.#needsConfirmation && !this.eviction.needsLedger;
  }

  add(batch: Batch): void {
    if (!batch.isHeartbeat) return void this.#batches.push(batch);
    const after = this.#heartbeats.at(-1)?.dueAt ?? performance.now();
    this.#heartbeats.push({ batch, dueAt: after + batch.operations.length / LEAST_HEARTBEATS });
  }

  /** Writes what was added to the socket, at once if there is one. Heartbeats go last, and some at a time. */
  flush(): void {
    while (this.#heartbeats[0]) {
      if (this.#heartbeatsUnderWay >= MAX_HEARTBEATS && performance.now() < this.#heartbeats[0].dueAt) break;
      const { batch } = this.#heartbeats.shift()!;
      this.#heartbeatsUnderWay += batch.operations.length;
      this.#batches.push(batch);
    }
    const batches = this.#batches;
    const connection = this.#connection;
    if (this.#paused || batches.length === 0) return;
    if (!connection) return this.#pauseFor(this.open());
    this.#batches = [];
    // In Cluster each slot has a batch of its own, and one system call for each would cost more than all else.
    const socket = this.#settings.cluster ? connection.redis.stream : undefined;
    socket?.cork();
    for (const batch of batches) this.#send(connection, batch, 'evalsha');
    socket?.uncork();
  }

  /** Drops the connection to a primary that has become a replica. A new connection may reach the new primary. */
  leaveIfDemoted({ cause }: StoreError): void {
    if (cause.message.includes('READONLY')) this.#connection?.end(cause);
  }

  open(): Promise<Connection> {
    if (this.#refused && performance.now() < this.#refused.until) return Promise.reject(this.#refused.error);
    return (this.#opened ??= inRootContext(() => this.#connect()));
  }

  close(): void {
    this.#closed = true;
    this.#dialled?.end();
  }

  async #connect(): Promise<Connection> {
    if (this.#closed) throw new Error('Connection is closed.');
    const connection = new Connection(this.dial, this.#settings.stallMs, () => {
      const wasInUse = this.#connection !== undefined && !this.#closed;
      this.#dialled = this.#connection = this.#opened = undefined;
      if (wasInUse) this.#settings.disconnected();
    });
    this.#dialled = connection;
    try {
      await connection.ready;
      await Promise.all([
        this.#replicas.count(connection),
        loadScripts(connection, this.#settings),
        this.#examine(connection),
      ]);
      if (this.#dialled !== connection) throw connection.explain(new Error('Connection is closed.'));
    } catch (error) {
      connection.end();
      this.#refused = { error, until: performance.now() + REDIAL_MS };
      throw error;
    }
    if (this.#connectedAt > 0) this.#reconnectedAt = performance.now();
    this.#connectedAt = performance.now();
    return (this.#connection = connection);
  }

  async #examine(connection: Connection): Promise<void> {
    const info = await connection.answer(connection.redis.info()).catch((error: Error) => {
      if (!isReply(error) || refusal(error).transient) throw error;
      return '';
    });
    this.eviction.read(info);
    this.server = infoField(info, 'run_id') ?? `${performance.now()}`;
    await this.grace.check(
      connection,
      info,
      performance.now() < (this.#refused?.until ?? -Infinity) + KEPT_OUT_MS,
    );
  }

  #pauseFor(step: Promise<unknown>): void {
    this.#paused = true;
    const resume = (error?: StoreError): void => {
      this.#paused = false;
      if (error) for (const batch of this.#batches.splice(0)) this.#finish(batch, error);
      this.flush();
    };
    step.then(
      () => resume(),
      (error: Error) => resume(failure(error, false, this.#settings.cluster)),
    );
  }

  #send(connection: Connection, batch: Batch, command: 'evalsha' | 'eval'): void {
    const now = Math.floor(performance.now());
    if (batch.claims || (batch.waits && this.#replicas.mustConfirm)) this.#replicas.recountIfDue(connection);
    if (batch.claims) this.eviction.recheck(connection, now);
    const [{ sha, source }, keys, args] = batch.encode(now, now - this.#reconnectedAt < RECONNECTED_MS);
    connection.redis[command](command === 'eval' ? source : sha, keys.length, ...keys, ...args).then(
      (reply) => {
        connection.received();
        if (wait) void wait.then((confirmed) => this.#finish(batch, reply as string, confirmed));
        else this.#finish(batch, reply as string, !this.#needsConfirmation);
      },
      (error: Error) => {
        connection.received();
        if (!error.message.startsWith('NOSCRIPT'))
          return this.#finish(batch, failure(connection.explain(error), true, this.#settings.cluster));
        // The other scripts are gone too. Newer batches wait, so as not to overtake those that must be sent again.
        if (!this.#paused) this.#pauseFor(loadScripts(connection, this.#settings));
        this.#send(connection, batch, 'eval');
      },
    );
    const wait = this.#needsConfirmation && this.#asksReplicas(batch) && this.#confirm(connection);
    connection.sent();
  }

  /**
   * Asking is also how a client learns that its primary was replaced. A waiter needs that, and so does a fixed
   * lease that a replica may have missed.
   */
  #asksReplicas({ claims, waits, operations }: Batch): boolean {
    return claims || waits || (this.#replicas.areMissing && operations.some(({ verb }) => verb === 'renew'));
  }

  /** One WAIT at a time, for all writes before it: each blocks the connection, so their timeouts would add up. */
  #confirm(connection: Connection): Promise<true | StoreError> {
    return (this.#lastWait = this.#nextWait ??=
      this.#lastWait.then(async () => {
        this.#nextWait = undefined;
        const error = await this.#replicas.confirm(connection);
        // The server may have been replaced. Connecting anew asks Sentinel or DNS, and counts the replicas.
        if (error && performance.now() - this.#connectedAt > SUSPECT_MS) connection.end(error.cause);
        return error ?? true;
      }));
  }

  #finish(batch: Batch, outcome: string | StoreError, confirmed: boolean | StoreError = false): void {
    if (typeof outcome === 'string') batch.succeed(outcome, confirmed);
    else batch.fail(outcome);
    if (batch.isHeartbeat) this.#heartbeatsUnderWay -= batch.operations.length;
    if (this.#heartbeats.length > 0) this.flush();
  }
}
