import { createHash } from 'node:crypto';
import type { Warn } from '../../events';
import { inRootContext } from '../../timers';
import type { StoreError } from '../store';
import { Connection, type Dial } from './connection';
import { failure } from './failures';
import { LUA_SOURCE } from './lua-source';
import { infoField, Replicas, type AskSentinels } from './replicas';

const LUA_SHA = createHash('sha1').update(LUA_SOURCE).digest('hex');
const REDIAL_MS = 40;
const SUSPECT_MS = 1000;
// As long as a waiter lasts without a heartbeat.
const RECONNECTED_MS = 5000;

/** One run of the script. */
export interface ScriptCall {
  /** Whether it may grant or renew, which replicas must confirm. */
  claims(): boolean;
  /** Whether it speaks for a waiter. Asking the replicas is how a waiter learns that its primary was replaced. */
  waits(): boolean;
  /** The number of keys, the keys and the arguments. Called right before they are sent. */
  encode(): string[];
  /** `confirmed`: true if replicas have the writes or need not; an error if they were asked in vain. */
  succeed(reply: string, confirmed: boolean | StoreError): void;
  fail(error: StoreError): void;
}

export interface LinkSettings {
  readonly stallMs: number;
  readonly replicas: number | undefined;
  readonly cluster: boolean;
  readonly warn: Warn;
}

type Evaluate = (script: string, args: string[]) => Promise<string>;

/** The way to one primary: runs the script there, on a new connection whenever the last has failed. */
export class Link {
  readonly dial: Dial;
  readonly #settings: LinkSettings;
  readonly #replicas: Replicas;
  /** The newest connection, and the same once it is ready for calls. */
  #dialled: Connection | undefined;
  #connection: Connection | undefined;
  #opened: Promise<Connection> | undefined;
  /** While connecting or confirming, calls gather here. */
  #held: ScriptCall[] | undefined;
  #refused: { error: unknown; until: number } | undefined;
  #connectedAt = 0;
  #reconnectedAt = -Infinity;
  #closed = false;

  constructor(dial: Dial, settings: LinkSettings, askSentinels?: AskSentinels) {
    this.dial = dial;
    this.#settings = settings;
    this.#replicas = new Replicas(settings.replicas, settings.warn, askSentinels);
  }

  get #needsConfirmation(): boolean {
    return this.#replicas.required > 0;
  }

  /** Whether the server is known to have no replicas to ask. */
  get standsAlone(): boolean {
    return this.#connection !== undefined && !this.#needsConfirmation;
  }

  hasJustReconnected(now: number): boolean {
    return now - this.#reconnectedAt < RECONNECTED_MS;
  }

  run(calls: ScriptCall[]): void {
    if (this.#held) {
      for (const call of calls) this.#held.push(call);
      return;
    }
    const connection = this.#connection;
    if (!connection) return this.#holdUntil(this.open(), calls);
    // A failure here is the connection's, and fails the calls beside it too.
    if (this.#replicas.isRecountDue() && calls.some((call) => call.claims())) {
      this.#replicas.count(connection).catch(() => {});
    }
    // One WAIT at a time: each blocks the connection, and a row of them would add up their timeouts.
    if (this.#needsConfirmation && calls.some((call) => call.claims() || call.waits())) {
      return this.#holdUntil(this.#runConfirmed(connection, calls), []);
    }
    for (const call of calls)
      this.#send(connection, call, (reply) => call.succeed(reply, !this.#needsConfirmation));
  }

  /** A demoted primary stays demoted however often it is asked, while a new connection may reach its successor. */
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
      this.#dialled = this.#connection = this.#opened = undefined;
    });
    this.#dialled = connection;
    try {
      await connection.ready;
      await Promise.all([
        this.#replicas.count(connection),
        // Both are optional: NOSCRIPT loads the script as well, and the policy is only advice.
        connection.answer(connection.redis.script('LOAD', LUA_SOURCE)).catch(() => {}),
        connection.answer(connection.redis.info('memory')).then(
          (info) => this.#checkEviction(info),
          () => {},
        ),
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

  #checkEviction(info: string): void {
    const policy = infoField(info, 'maxmemory_policy');
    if (policy === undefined || policy === 'noeviction' || infoField(info, 'maxmemory') === '0') return;
    this.#settings.warn(
      'EVICTION_POLICY',
      `Redis has maxmemory-policy ${policy}, which can evict a held lock when memory is short. Use noeviction.`,
    );
  }

  #holdUntil(step: Promise<unknown>, calls: ScriptCall[]): void {
    const held = (this.#held = calls);
    step.then(
      () => {
        this.#held = undefined;
        if (held.length > 0) this.run(held);
      },
      (error: Error) => {
        this.#held = undefined;
        const failed = failure(error, false, this.#settings.cluster);
        for (const call of held) call.fail(failed);
      },
    );
  }

  async #runConfirmed(connection: Connection, calls: ScriptCall[]): Promise<void> {
    const replies = new Map<ScriptCall, string>();
    const reloads: Promise<void>[] = [];
    for (const call of calls) {
      this.#send(
        connection,
        call,
        (reply) => replies.set(call, reply),
        (reload) => reloads.push(reload),
      );
    }
    let unconfirmed = await this.#replicas.confirm(connection);
    if (reloads.length > 0) {
      // Those calls ran after the WAIT.
      await Promise.all(reloads);
      unconfirmed = await this.#replicas.confirm(connection);
    }
    // The server may have been replaced. Connecting anew asks Sentinel or DNS, and counts the replicas.
    const isStale = this.#replicas.isSuspect && performance.now() - this.#connectedAt > SUSPECT_MS;
    if (unconfirmed || isStale) connection.end(unconfirmed?.cause);
    for (const [call, reply] of replies) call.succeed(reply, unconfirmed ?? true);
  }

  #send(
    connection: Connection,
    call: ScriptCall,
    onReply: (reply: string) => void,
    onReload?: (reload: Promise<void>) => void,
  ): void {
    const args = call.encode();
    const redis = connection.redis as unknown as Record<'eval' | 'evalsha', Evaluate>;
    const fail = (error: Error): void => call.fail(failure(error, true, this.#settings.cluster));
    connection.sent();
    redis.evalsha(LUA_SHA, args).then(
      (reply) => {
        connection.received();
        onReply(reply);
      },
      (error: Error) => {
        connection.received();
        if (!error.message.startsWith('NOSCRIPT')) return fail(connection.explain(error));
        const reload = connection.answer(redis.eval(LUA_SOURCE, args)).then(onReply, fail);
        onReload?.(reload);
      },
    );
  }
}
