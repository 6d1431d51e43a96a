import { inRootContext } from '../../../timers';
import type { StoreError } from '../../store';
import { Connection, type Dial } from '../connection/connection';
import { failure } from '../connection/failures';
import type { Operation, Outcome } from '../protocol/operation';
import type { Script } from '../protocol/scripts';
import { Guard, type Precautions } from '../safety/guard';
import type { Peers } from '../safety/replication/peers';
import type { Settings } from '../settings';

const REDIAL_MS = 40;
const KEPT_OUT_MS = 2000;
// As long as a waiter lasts without a heartbeat.
const RECONNECTED_MS = 5000;
// A request waits behind at most this many heartbeats, which take Redis about 10 ms.
const MAX_HEARTBEATS = 1024;
// But this many go in each millisecond regardless, or a flood of requests would cost the waiters their places.
const LEAST_HEARTBEATS = 32;

export type ScriptCall = [script: Script, keys: string[], args: string[]];

/** Operations on one slot, for one run of a script. */
export interface ScriptRun {
  readonly slot: number;
  readonly operations: Operation[];
  readonly isHeartbeat: boolean;
  /** Called right before it is sent. */
  encode(now: number, hasReconnected: boolean, precautions: Precautions): ScriptCall;
  succeed(reply: string, outcome: Outcome): void;
  fail(error: StoreError): void;
}

export interface PrimarySettings extends Settings {
  /** Those to load on each server. */
  scripts(): Script[];
  /** A connection that was in use has ended. */
  disconnected(): void;
}

/** Runs scripts on one primary, on a new connection whenever the last has failed. */
export class PrimaryClient {
  readonly guard: Guard;
  /** A slot that the server has. */
  slot = 0;
  /** The newest connection, and the same once it is ready for scripts. */
  #dialled: Connection | undefined;
  #connection: Connection | undefined;
  #opened: Promise<Connection> | undefined;
  #runs: ScriptRun[] = [];
  readonly #heartbeats: { run: ScriptRun; dueAt: number }[] = [];
  #heartbeatsUnderWay = 0;
  /** While connecting or loading the scripts. */
  #paused = false;
  #refused: { error: unknown; until: number } | undefined;
  #reconnectedAt: number | undefined;
  #closed = false;

  constructor(
    readonly dial: Dial,
    private readonly settings: PrimarySettings,
    peers: Peers,
  ) {
    this.guard = new Guard(settings, peers);
  }

  get queueGrantsStand(): boolean {
    return this.#connection !== undefined && this.guard.queueGrantsStand;
  }

  add(run: ScriptRun): void {
    if (!run.isHeartbeat) return void this.#runs.push(run);
    const after = this.#heartbeats.at(-1)?.dueAt ?? performance.now();
    this.#heartbeats.push({ run, dueAt: after + run.operations.length / LEAST_HEARTBEATS });
  }

  /** Writes what was added to the socket, at once if there is one. Heartbeats go last, and some at a time. */
  flush(): void {
    while (this.#heartbeats[0]) {
      if (this.#heartbeatsUnderWay >= MAX_HEARTBEATS && performance.now() < this.#heartbeats[0].dueAt) break;
      const { run } = this.#heartbeats.shift()!;
      this.#heartbeatsUnderWay += run.operations.length;
      this.#runs.push(run);
    }
    const runs = this.#runs;
    const connection = this.#connection;
    if (this.#paused || runs.length === 0) return;
    if (!connection) return this.#pauseFor(this.open());
    this.#runs = [];
    // In Cluster each slot has a run of its own, and one system call for each would cost more than all else.
    const socket = this.settings.keys.cluster ? connection.redis.stream : undefined;
    socket?.cork();
    for (const run of runs) this.#send(connection, run, 'evalsha');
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
    const connection = new Connection(this.dial, this.settings.stallMs, () => {
      const wasInUse = this.#connection !== undefined && !this.#closed;
      this.#dialled = this.#connection = this.#opened = undefined;
      if (wasInUse) this.settings.disconnected();
    });
    this.#dialled = connection;
    try {
      await connection.ready;
      const wasKeptOut = performance.now() < (this.#refused?.until ?? -Infinity) + KEPT_OUT_MS;
      await Promise.all([
        this.#loadScripts(connection),
        this.guard.examine(connection, this.slot, wasKeptOut),
      ]);
      if (this.#dialled !== connection) throw connection.explain(new Error('Connection is closed.'));
    } catch (error) {
      connection.end();
      this.#refused = { error, until: performance.now() + REDIAL_MS };
      throw error;
    }
    // The first connection is no reconnection.
    this.#reconnectedAt = this.#reconnectedAt === undefined ? -Infinity : performance.now();
    return (this.#connection = connection);
  }

  /** Never fails: a script that is missing is sent whole. */
  #loadScripts(connection: Connection): Promise<unknown> {
    const loads = this.settings.scripts().map(({ source }) => connection.redis.script('LOAD', source));
    return connection.answer(Promise.allSettled(loads));
  }

  #pauseFor(step: Promise<unknown>): void {
    this.#paused = true;
    const resume = (error?: StoreError): void => {
      this.#paused = false;
      if (error) for (const run of this.#runs.splice(0)) this.#finish(run, error);
      this.flush();
    };
    step.then(
      () => resume(),
      (error: Error) => resume(failure(error, false, this.settings.keys.cluster)),
    );
  }

  #send(connection: Connection, run: ScriptRun, command: 'evalsha' | 'eval'): void {
    const now = Math.floor(performance.now());
    const precautions = this.guard.prepare(connection, run.slot, run.operations, now);
    const [{ sha, source }, keys, args] = run.encode(
      now,
      now - this.#reconnectedAt! < RECONNECTED_MS,
      precautions,
    );
    const resolve = (reply: string): void => {
      const outcome = precautions.outcome();
      if (outcome instanceof Promise) void outcome.then((late) => this.#finish(run, reply, late));
      else this.#finish(run, reply, outcome);
    };
    const reject = (error: Error): void => {
      if (!error.message.startsWith('NOSCRIPT'))
        return this.#finish(run, failure(error, true, this.settings.keys.cluster));
      // The other scripts are gone too. Newer runs wait, so as not to overtake those that must be sent again.
      if (!this.#paused) this.#pauseFor(this.#loadScripts(connection));
      this.#send(connection, run, 'eval');
    };
    const head = [command === 'eval' ? source : sha, `${keys.length}`];
    connection.runScript(command, head.concat(keys, args), { resolve, reject });
  }

  #finish(run: ScriptRun, reply: string | StoreError, outcome?: Outcome): void {
    if (typeof reply === 'string') run.succeed(reply, outcome!);
    else run.fail(reply);
    if (run.isHeartbeat) this.#heartbeatsUnderWay -= run.operations.length;
    if (this.#heartbeats.length > 0) this.flush();
  }
}
