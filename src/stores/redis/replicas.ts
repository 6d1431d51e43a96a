import type { Warn } from '../../events';
import { StoreError } from '../store';
import type { Connection } from './connection';
import { failure, isReply, refusal } from './failures';

const WAIT_MS = 500;
const RECOUNT_MS = 2000;
// Longer than Sentinels take to agree on a promotion, and than a Cluster node takes to hear of one.
const ALONE_GRACE_MS = 3000;

export function infoField(info: string, field: string): string | undefined {
  return new RegExp(`^${field}:(.*?)\\r?$`, 'm').exec(info)?.[1];
}

/** Replicas that are still copying or loading the data. They can neither confirm a write nor be promoted. */
function newcomersIn(info: string, hadReplicas: boolean): number {
  const mustHaveAcknowledged = !hadReplicas && infoField(info, 'master_repl_offset') !== '0';
  return [...info.matchAll(/^slave\d+:.*state=(\w+),offset=(\d+)/gm)].filter(
    ([, state, offset]) => state !== 'online' || (mustHaveAcknowledged && offset === '0'),
  ).length;
}

/** How many replicas of one server must have a write before it counts, and asking them. */
export class Replicas {
  required: number;
  #pinned: boolean;
  readonly #warn: Warn;
  #countedAt = -Infinity;
  #server: { id: string | undefined; hadReplicas: boolean; aloneSince?: number } | undefined;

  constructor(pinned: number | undefined, warn: Warn) {
    this.required = pinned ?? 0;
    this.#pinned = pinned !== undefined;
    this.#warn = warn;
  }

  /** Replicas come and go, so a client at work counts them again every so often. */
  isRecountDue(): boolean {
    return !this.#pinned && performance.now() - this.#countedAt > RECOUNT_MS;
  }

  async count(connection: Connection): Promise<void> {
    if (this.#pinned) return;
    const now = (this.#countedAt = performance.now());
    let info: string;
    try {
      info = await connection.answer(connection.redis.info('replication'));
    } catch (error) {
      if (this.#doWithout('INFO', error as Error)) return;
      throw error;
    }

    const id = infoField(info, 'master_replid');
    if (this.#server === undefined || this.#server.id !== id) this.#server = { id, hadReplicas: false };
    const server = this.#server;
    const connected = Number(infoField(info, 'connected_slaves'));
    if (connected > newcomersIn(info, server.hadReplicas)) {
      server.hadReplicas = true;
      server.aloneSince = undefined;
      this.required = 1;
      return;
    }
    // A primary loses its replicas when one of them has been promoted in its place. Under Sentinel it may
    // never hear of that, so it grants nothing until a replica is back.
    const sentinel = Boolean(connection.redis.options.sentinels);
    const suspect =
      server.hadReplicas || (sentinel && connected === 0 && infoField(info, 'repl_backlog_active') === '1');
    server.aloneSince ??= now;
    const doubted = (sentinel && server.hadReplicas) || (suspect && now - server.aloneSince < ALONE_GRACE_MS);
    this.required = doubted ? 1 : 0;
  }

  /** Asks about all writes so far on this connection. Gives the error to fail them with, if any. */
  async confirm(connection: Connection): Promise<StoreError | undefined> {
    const { required } = this;
    try {
      const confirmed = Number(await connection.answer(connection.redis.wait(required, WAIT_MS)));
      if (confirmed >= required) return undefined;
      const cause = new Error(`${confirmed} of ${required} required replicas confirmed the write`);
      return new StoreError(`${cause.message}. Check the replicas of this Redis.`, cause, true, true);
    } catch (error) {
      if (this.#doWithout('WAIT', error as Error)) return undefined;
      const { message, cause, transient } = failure(error as Error, true);
      return new StoreError(message, cause, transient, true);
    }
  }

  /** Goes on without replicas if the server lacks a command, unless the user asked for them. */
  #doWithout(command: string, error: Error): boolean {
    if (this.#pinned || !isReply(error) || refusal(error).transient || /NOAUTH/.test(error.message))
      return false;
    this.#pinned = true;
    this.required = 0;
    this.#warn(
      'REPLICAS_UNKNOWN',
      `Redis refuses ${command} (${error.message}), so locks are not confirmed by replicas and a failover ` +
        'can lose one. Allow the command, or set the replicas option.',
    );
    return true;
  }
}
