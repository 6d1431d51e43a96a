import { setTimeout as sleep } from 'node:timers/promises';
import type { RecoveryEvent } from '../../events';
import { Recovering, StoreError } from '../store';
import type { Connection } from './connection';
import { isReply } from './failures';
import { SCRIPTS } from './lua-source';
import { infoField } from './replication';

// Holders dial again about every 50 ms while their server is down.
const HEAD_START_MS = 500;

/** A restart changes `runId`, and a promotion `promotedFrom`. */
interface Identity {
  readonly runId: string | undefined;
  readonly promotedFrom: string | undefined;
  /** When this was read. */
  readonly at: number;
}

export interface GraceSettings {
  /** Long enough for every holder that can reach the server to find out. 0 turns the grace off. */
  readonly graceMs: number;
  readonly cluster: boolean;
  began(event: RecoveryEvent): void;
}

export function recovering(leftMs: number): StoreError {
  const cause = new Recovering(
    `Redis is recovering from a restart or failover, and grants no lock for ${leftMs} ms more`,
  );
  return new StoreError(`${cause.message}.`, cause, true, true);
}

/**
 * A server that has restarted or been replaced may have forgotten locks. For a while nobody is then granted one,
 * and holders write theirs back. Every client connects to that server anew, so this is checked once a connection.
 */
export class Grace {
  /** On the monotonic clock. */
  endsAt = 0;
  #known: Identity | undefined;
  #isSuccessor = false;
  readonly #createdAt = performance.now();

  /** @param keyOfRecord The key in which the first client to notice records the grace for the others. */
  constructor(
    private readonly settings: GraceSettings,
    private readonly keyOfRecord: () => string,
  ) {}

  leftMs(now = performance.now()): number {
    return Math.max(0, Math.ceil(this.endsAt - now));
  }

  /** For a Cluster node that has taken over the slots of another. */
  succeed(predecessor: Grace): void {
    this.#known ??= predecessor.#known;
    this.#isSuccessor = true;
  }

  /**
   * Call on each new connection, before any request.
   * @param info The server's INFO, or nothing if it refuses that.
   * @param wasKeptOut Whether this client has just failed to connect.
   */
  async check(connection: Connection, info: string, wasKeptOut: boolean): Promise<void> {
    const { graceMs } = this.settings;
    if (graceMs === 0 || infoField(info, 'role') === 'slave') return;
    const promotedFrom = infoField(info, 'master_replid2')?.replace(/^0+$/, '') || undefined;
    const found = { runId: infoField(info, 'run_id'), promotedFrom, at: performance.now() };
    const uptimeMs = Number(infoField(info, 'uptime_in_seconds')) * 1000;
    const reason = this.#changeTo(found, uptimeMs, wasKeptOut);

    const server = found.runId ? `${found.runId}/${promotedFrom ?? ''}` : '?';
    const args = [this.keyOfRecord(), server, ...(reason ? [reason, graceMs] : [])];
    const ask = (): Promise<unknown> =>
      connection.answer(connection.redis.eval(SCRIPTS.grace.source, 1, ...args)).catch((error: Error) => {
        // Any other refusal is for the requests themselves to report.
        if (reason || !isReply(error) || /^(LOADING|BUSY|CLUSTERDOWN)/.test(error.message)) throw error;
      });
    let reply = await ask();
    // A client that began while the server was down races with the holders, and only they can tell it of a restart.
    if (!reply && !this.#known && wasKeptOut)
      reply = await sleep(HEAD_START_MS, undefined, { ref: false }).then(ask);
    const isSameServer = found.runId !== undefined && !reason && this.leftMs() > 0;
    this.#known = found;
    this.#isSuccessor = false;
    if (typeof reply !== 'string' || isSameServer) return;
    const [leftMs, cause] = reply.split(' ') as [string, RecoveryEvent['reason']];
    const { remoteAddress, remotePort } = connection.redis.stream;
    this.endsAt = performance.now() + Number(leftMs);
    const address = remoteAddress ? `${remoteAddress}:${remotePort}` : connection.redis.options.path!;
    this.settings.began({ server: address, reason: cause, graceMs: Number(leftMs) });
  }

  #changeTo(
    { runId, promotedFrom }: Identity,
    uptimeMs: number,
    wasKeptOut: boolean,
  ): RecoveryEvent['reason'] | undefined {
    const known = this.#known;
    if (known && runId === undefined) return 'unknown';
    if (this.#isSuccessor) return 'failover';
    // After an old restart, whoever held a lock has long been back or given up.
    const isOld = !wasKeptOut && uptimeMs > 2 * this.settings.graceMs;
    const startedAfter = (time: number): boolean => uptimeMs + 1000 < performance.now() - time;
    // A Cluster node that this client has never used was running all the same when the client read the map.
    if (!known)
      return this.settings.cluster && startedAfter(this.#createdAt) && !isOld ? 'restart' : undefined;
    // A server that starts from a snapshot looks promoted too, but is younger than this client's last connection.
    if (promotedFrom !== undefined && promotedFrom !== known.promotedFrom)
      return startedAfter(known.at) ? 'restart' : 'failover';
    return runId === known.runId || isOld ? undefined : 'restart';
  }
}
