import { setTimeout as sleep } from 'node:timers/promises';
import type { RecoveryEvent } from '../../../events';
import { Recovering, StoreError, watchdogRoundMs } from '../../store';
import type { Connection } from '../connection/connection';
import { isReply } from '../connection/failures';
import type { Outcome } from '../protocol/operation';
import { SCRIPTS } from '../protocol/scripts';
import type { Settings } from '../settings';
import { infoField } from './replication/info';

// Holders dial again about every 50 ms while their server is down.
const HEAD_START_MS = 500;
// With a round of the watchdog and a stalled connection, this keeps a grace under 10 s.
const REDIAL_ALLOWANCE_MS = 1500;

/** A restart changes `runId`, and a promotion `promotedFrom`. */
interface Identity {
  readonly runId: string | undefined;
  readonly promotedFrom: string | undefined;
  /** When this was read. */
  readonly at: number;
}

/**
 * A server that has restarted or been replaced may have forgotten locks. For a while nobody is then granted one,
 * and holders write theirs back. Every client connects to that server anew, so this is checked once a connection.
 */
export class Grace {
  /** On the monotonic clock. */
  #endsAt = 0;
  #known: Identity | undefined;
  #isSuccessor = false;
  readonly #createdAt = performance.now();

  constructor(private readonly settings: Settings) {}

  /** Long enough for every holder that can reach the server to find out. */
  get #lengthMs(): number {
    return Math.round(
      watchdogRoundMs(this.settings.watchdogMs) + this.settings.stallMs + REDIAL_ALLOWANCE_MS,
    );
  }

  leftMs(now = performance.now()): number {
    return Math.max(0, Math.ceil(this.#endsAt - now));
  }

  recoveryAt(now: number): Outcome['recovery'] {
    if (now >= this.#endsAt) return undefined;
    const cause = new Recovering(
      `Redis is recovering from a restart or failover, and grants no lock for ${this.leftMs(now)} ms more`,
    );
    return { error: new StoreError(`${cause.message}.`, cause, true, true), endsAt: this.#endsAt };
  }

  succeed(predecessor: Grace): void {
    this.#known ??= predecessor.#known;
    this.#isSuccessor = true;
  }

  /** @param info The server's INFO, or nothing if it refuses that. */
  async check(connection: Connection, slot: number, info: string, wasKeptOut: boolean): Promise<void> {
    if (!this.settings.grace || infoField(info, 'role') === 'slave') return;
    const promotedFrom = infoField(info, 'master_replid2')?.replace(/^0+$/, '') || undefined;
    const found = { runId: infoField(info, 'run_id'), promotedFrom, at: performance.now() };
    const uptimeMs = Number(infoField(info, 'uptime_in_seconds')) * 1000;
    const reason = this.#changeTo(found, uptimeMs, wasKeptOut);

    const server = found.runId ? `${found.runId}/${promotedFrom ?? ''}` : '?';
    // The first client to notice records the grace for the others.
    const record = `${this.settings.keys.helperPrefix(slot)}grace`;
    const args = [record, server, ...(reason ? [reason, this.#lengthMs] : [])];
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
    this.#endsAt = performance.now() + Number(leftMs);
    const address = remoteAddress ? `${remoteAddress}:${remotePort}` : connection.redis.options.path!;
    this.settings.listener.recovery({ server: address, reason: cause, graceMs: Number(leftMs) });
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
    const isOld = !wasKeptOut && uptimeMs > 2 * this.#lengthMs;
    const startedAfter = (time: number): boolean => uptimeMs + 1000 < performance.now() - time;
    // A Cluster node that this client has never used was running all the same when the client read the map.
    if (!known)
      return this.settings.keys.cluster && startedAfter(this.#createdAt) && !isOld ? 'restart' : undefined;
    // A server that starts from a snapshot looks promoted too, but is younger than this client's last connection.
    if (promotedFrom !== undefined && promotedFrom !== known.promotedFrom)
      return startedAfter(known.at) ? 'restart' : 'failover';
    return runId === known.runId || isOld ? undefined : 'restart';
  }
}
