import { storeProblem, type StoreError } from '../../store';
import type { Connection } from '../connection/connection';
import { infoField } from './replication/info';

const RECHECK_MS = 2000;
const ADVICE =
  'Use noeviction or a volatile policy, or accept the risk of two holders with acceptEviction: true.';

/** What one server's memory policy means for locks. lua/safety/ledger.lua is the protection. */
export class Eviction {
  needsLedger = false;
  /** Set if the server may evict the ledger too. */
  refusal: StoreError | undefined;
  #checkedAt = 0;

  constructor(private readonly isAccepted: boolean) {}

  /** @param info The server's INFO. A server that does not report its policy is assumed to evict. */
  read(info: string): void {
    const policy = infoField(info, 'maxmemory_policy');
    this.#checkedAt = policy === undefined ? Infinity : performance.now();
    const isLimited = infoField(info, 'maxmemory') !== '0';
    // Never turned off again: locks that were evicted still need restoring, and our entries still need removing.
    this.needsLedger ||= policy !== 'noeviction' && (isLimited || infoField(info, 'evicted_keys') !== '0');
    this.refusal = undefined;
    if (!isLimited || !policy?.startsWith('allkeys') || this.isAccepted) return;
    const problem = `Redis has maxmemory-policy ${policy}, which can evict a held lock without a trace`;
    this.refusal = storeProblem(problem, ADVICE, false);
  }

  /** The policy can change at any time, so a client at work reads it again every so often. */
  recheck(connection: Connection, now: number): void {
    if (now - this.#checkedAt < RECHECK_MS) return;
    this.#checkedAt = now;
    connection.answer(connection.redis.info()).then(
      (info) => this.read(info),
      () => {},
    );
  }
}
