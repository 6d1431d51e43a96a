import type { Warn } from '../../../../events';
import { StoreError, storeProblem } from '../../../store';
import type { Connection } from '../../connection/connection';
import { failure, isReply, refusal } from '../../connection/failures';
import { PromotionCheck } from './promotion-check';
import { historyIn } from './info';
import { ReplicaRoster } from './roster';
import type { Peers } from './peers';

const WAIT_MS = 500;
const RECOUNT_MS = 2000;
// A replica that is still copying is not waited for, so only a recount would notice its promotion.
const EXPECTANT_RECOUNT_MS = 100;
// How long a check's all-clear lasts. Longer than RECOUNT_MS, so that a busy client renews it in time.
const CONSENT_MS = 3000;
const OBJECTION_MS = 200;
const SUSPECT_MS = 400;

/** The state while replicas are missing. It starts anew when another one goes missing. */
interface Doubt {
  readonly since: number;
  verdict?: { objection: string | undefined; until: number };
  check?: Promise<string | undefined>;
}

/**
 * Decides whether the writes to one primary are safe. They are if every replica has confirmed them: none has been
 * promoted, and a failover to any of them keeps the writes. With fewer, a PromotionCheck must find no objection.
 */
export class Replicas {
  /** When the newest connection was ready for use. */
  connectedAt = 0;
  #required: number;
  #pinned: boolean;
  #countedAt = -Infinity;
  #doubt: Doubt | undefined;
  /** The newest WAIT, and the same until it has been sent. */
  #lastWait: Promise<unknown> = Promise.resolve();
  #nextWait: Promise<true | StoreError> | undefined;
  readonly #warn: Warn;
  readonly #roster = new ReplicaRoster();
  readonly #promotions: PromotionCheck;

  constructor(pinned: number | undefined, warn: Warn, peers: Peers) {
    this.#required = pinned ?? 0;
    this.#pinned = pinned !== undefined;
    this.#warn = warn;
    this.#promotions = new PromotionCheck(this.#roster, peers);
  }

  get areMissing(): boolean {
    return this.#doubt !== undefined;
  }

  get mustConfirm(): boolean {
    return this.#required > 0 || this.areMissing;
  }

  get #verdict(): Doubt['verdict'] {
    const verdict = this.#doubt?.verdict;
    return verdict && performance.now() < verdict.until ? verdict : undefined;
  }

  get #expected(): number {
    return Math.max(this.#roster.replicas.length, this.#promotions.candidates.length);
  }

  /** Replicas come and go, so a client at work counts them again every so often. */
  recountIfDue(connection: Connection): void {
    const now = performance.now();
    const intervalMs = this.#roster.expectsReplica ? EXPECTANT_RECOUNT_MS : RECOUNT_MS;
    if (this.#pinned || now - this.#countedAt < intervalMs) return;
    const checkIfDue = (): unknown =>
      this.#doubt &&
      (this.#doubt.verdict?.until ?? now) - now < RECOUNT_MS &&
      this.#check(connection, this.#doubt);
    // A failure here is the connection's, and fails the request that follows too.
    this.count(connection)
      .then(checkIfDue)
      .catch(() => {});
  }

  /** @param confirmed How many had a write that all should have had. */
  async count(connection: Connection, confirmed?: number): Promise<void> {
    if (this.#pinned) return;
    this.#countedAt = performance.now();
    let info: string;
    try {
      info = await connection.answer(connection.redis.info('replication'));
    } catch (error) {
      if (this.#doWithout('INFO', error as Error)) return;
      throw error;
    }

    const isNew = !this.#roster.history || this.#roster.history.id !== historyIn(info).id;
    if (isNew && this.#promotions.peers.voters) {
      await this.#promotions.listCandidates();
      this.#roster.clear();
    }
    if (this.#pinned) return;
    const hasFallen = this.#roster.update(info, confirmed);
    this.#required = this.#roster.keepingUp;
    if (this.#required >= this.#expected) this.#doubt = undefined;
    else if (isNew || hasFallen || !this.#doubt) {
      this.#doubt = { since: performance.now() };
      this.#promotions.forgetAnswers();
    }
  }

  /** One WAIT at a time, for all writes before it: each blocks the connection, so their timeouts would add up. */
  confirm(connection: Connection): Promise<true | StoreError> {
    return (this.#lastWait = this.#nextWait ??=
      this.#lastWait.then(async () => {
        this.#nextWait = undefined;
        const error = await this.#ask(connection);
        // The server may have been replaced. Connecting anew asks Sentinel or DNS, and counts the replicas.
        if (error && performance.now() - this.connectedAt > SUSPECT_MS) connection.end(error.cause);
        return error ?? true;
      }));
  }

  /** Asks about all writes so far on this connection. Gives the error to fail them with, if any. */
  async #ask(connection: Connection): Promise<StoreError | undefined> {
    const required = this.#required;
    let confirmed = 0;
    try {
      if (required > 0) confirmed = Number(await connection.answer(connection.redis.wait(required, WAIT_MS)));
    } catch (error) {
      return this.#doWithout('WAIT', error as Error) ? undefined : unanswered(error as Error);
    }
    if (confirmed >= required && !this.#doubt) return undefined;
    if (this.#pinned) return confirmed < required ? unconfirmed(confirmed, required) : undefined;

    if (confirmed < required || this.#roster.hasStragglers || !this.#verdict) {
      try {
        await this.count(connection, confirmed < required ? confirmed : undefined);
      } catch (error) {
        return unanswered(error as Error);
      }
    }
    // The count may show that all replicas are there again, but they have not all confirmed this write.
    if (!this.#doubt) return this.#ask(connection);
    const verdict = this.#verdict;
    const objection = verdict ? verdict.objection : await this.#check(connection, this.#doubt);
    return objection === undefined ? undefined : unconfirmed(confirmed, this.#expected, objection);
  }

  #check(connection: Connection, doubt: Doubt): Promise<string | undefined> {
    return (doubt.check ??= this.#promotions.objection(connection, doubt.since).then((objection) => {
      doubt.check = undefined;
      doubt.verdict = { objection, until: performance.now() + (objection ? OBJECTION_MS : CONSENT_MS) };
      if (!objection) this.#roster.forgetLongGone();
      return objection;
    }));
  }

  /** Goes on without replicas if the server lacks a command, unless the user asked for them. */
  #doWithout(command: string, error: Error): boolean {
    if (this.#pinned || !isReply(error) || refusal(error).transient || /NOAUTH/.test(error.message))
      return false;
    this.#pinned = true;
    this.#required = 0;
    this.#doubt = undefined;
    this.#warn(
      'REPLICAS_UNKNOWN',
      `Redis refuses ${command} (${error.message}), so locks are not confirmed by replicas and a failover ` +
        'can lose one. Allow the command, or set the replicas option.',
    );
    return true;
  }
}

function unconfirmed(confirmed: number, required: number, objection?: string): StoreError {
  const count = `${confirmed} of ${required} required replicas confirmed the write`;
  const problem = objection ? `${count}, and ${objection}` : count;
  return storeProblem(problem, 'Check the replicas of this Redis.', true);
}

/** Whatever kept the replicas from being asked, the write itself may have run. */
function unanswered(error: Error): StoreError {
  const { message, cause, transient } = failure(error, true);
  return new StoreError(message, cause, transient, true);
}
