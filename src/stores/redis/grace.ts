import type { RecoveryEvent } from '../../events';
import { StoreError } from '../store';
import type { Connection } from './connection';
import { isReply } from './failures';
import { SCRIPTS } from './lua-source';
import { infoField } from './replicas';

/** A restart changes the first of these, and a promotion the second. */
interface Identity {
  readonly runId: string | undefined;
  readonly promotedFrom: string | undefined;
}

export interface GraceSettings {
  /** Long enough for every holder that can reach the server to find out. 0 turns the grace off. */
  readonly graceMs: number;
  began(event: RecoveryEvent): void;
}

export function recovering(leftMs: number): StoreError {
  const cause = new Error(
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

  /** @param keyOfRecord Where the first client to notice leaves word for the others. */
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
    const found = { runId: infoField(info, 'run_id'), promotedFrom };
    let reason = this.#known && this.#changeTo(found);
    // Whoever held a lock on the earlier server has long been back, or given up.
    if (
      reason === 'restart' &&
      !wasKeptOut &&
      Number(infoField(info, 'uptime_in_seconds')) * 1000 > 2 * graceMs
    )
      reason = undefined;

    const server = found.runId ? `${found.runId}/${promotedFrom ?? ''}` : '?';
    const args = [this.keyOfRecord(), server, ...(reason ? [reason, graceMs] : [])];
    const reply = await connection
      .answer(connection.redis.eval(SCRIPTS.grace.source, 1, ...args))
      .catch((error: Error) => {
        // Any other refusal is for the requests themselves to report.
        if (reason || !isReply(error) || /^(LOADING|BUSY|CLUSTERDOWN)/.test(error.message)) throw error;
      });
    const isSameServer = found.runId !== undefined && !reason && this.leftMs() > 0;
    this.#known = found;
    if (typeof reply !== 'string' || isSameServer) return;
    const [leftMs, cause] = reply.split(' ') as [string, RecoveryEvent['reason']];
    const { remoteAddress, remotePort } = connection.redis.stream;
    this.endsAt = performance.now() + Number(leftMs);
    const address = remoteAddress ? `${remoteAddress}:${remotePort}` : connection.redis.options.path!;
    this.settings.began({ server: address, reason: cause, graceMs: Number(leftMs) });
  }

  #changeTo({ runId, promotedFrom }: Identity): RecoveryEvent['reason'] | undefined {
    const known = this.#known!;
    const wasPromoted =
      this.#isSuccessor || (promotedFrom !== undefined && promotedFrom !== known.promotedFrom);
    this.#isSuccessor = false;
    if (runId === undefined) return 'unknown';
    return wasPromoted ? 'failover' : runId === known.runId ? undefined : 'restart';
  }
}
