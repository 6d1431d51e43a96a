import type { Warn } from '../../events';
import { StoreError } from '../store';
import type { Connection } from './connection';
import { failure, isReply, refusal } from './failures';

const WAIT_MS = 500;
const RECOUNT_MS = 2000;
// Longer than Sentinels take to agree on a promotion, and than a Cluster node takes to hear of one.
const GRACE_MS = 3000;

export function infoField(info: string, field: string): string | undefined {
  return new RegExp(`^${field}:(.*?)\\r?$`, 'm').exec(info)?.[1];
}

/** `online` leaves out replicas that are still copying the data; `prompt` also those that have gone quiet. */
function countIn(info: string, hadReplicas: boolean): { online: number; prompt: number } {
  const listed = [...info.matchAll(/^slave\d+:.*state=(\w+),offset=(\d+),lag=(\d+)/gm)];
  // A first replica is "online" while it still loads what it has copied.
  const mustHaveAcknowledged = !hadReplicas && infoField(info, 'master_repl_offset') !== '0';
  const ready = listed.filter(
    ([, state, offset]) => state === 'online' && !(mustHaveAcknowledged && offset === '0'),
  );
  // Some managed services give the number but no list.
  const online = Number(infoField(info, 'connected_slaves') ?? 0) - (listed.length - ready.length);
  return { online, prompt: ready.filter(([, , , lag]) => Number(lag) <= 1).length };
}

/** Under Sentinel: asks how many replicas the primary should have. */
export type AskSentinels = () => Promise<number>;

/** How many replicas of one server must have a write before it counts, and asking them. */
export class Replicas {
  required: number;
  #pinned: boolean;
  readonly #warn: Warn;
  #countedAt = -Infinity;
  readonly #askSentinels: AskSentinels | undefined;
  #server: { id: string | undefined; most: number; shortSince?: number } | undefined;

  constructor(pinned: number | undefined, warn: Warn, askSentinels?: AskSentinels) {
    this.#askSentinels = askSentinels;
    this.required = pinned ?? 0;
    this.#pinned = pinned !== undefined;
    this.#warn = warn;
  }

  /** Under Sentinel, a primary that is short of a replica may be cut off, and about to be replaced by it. */
  get isSuspect(): boolean {
    return this.#askSentinels !== undefined && this.required < (this.#server?.most ?? 0);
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
    if (this.#server === undefined || this.#server.id !== id) {
      this.required = (await this.#askSentinels?.()) ?? 0;
      this.#server = { id, most: 0 };
    }
    const server = this.#server;
    const { online, prompt } = countIn(info, server.most > 0);
    server.most = Math.max(server.most, online);
    // Sentinel promotes a replica without telling the primary, and the others go on confirming its writes.
    // So there every prompt replica must confirm, and a primary that has lost them all grants nothing.
    const wanted = this.#askSentinels ? Math.max(prompt, Math.min(server.most, 1)) : Math.min(online, 1);
    // The replica that is missing may be the new primary, so the number comes down only after a while.
    if (wanted < this.required && now - (server.shortSince ??= now) < GRACE_MS) return;
    server.shortSince = undefined;
    this.required = wanted;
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
