import type { Connection } from './connection';
import { FAILOVER_MS, standingIn, type Standing } from './replication';
import { isHeard, type Member, type Roll } from './roll';
import { addressOf, askOnce, type Address, type Witnesses } from './witnesses';

// A replica that hangs holds up the first inquiry for twice this time.
const REPLICA_STALL_MS = 250;
// With nobody to ask, a replica that has left gets this long to come back or to be found promoted.
const PAUSE_MS = 3000;

interface Answer {
  standing?: Standing;
  pending?: Promise<Standing>;
}

/** Finds out whether a primary may go on without the replicas that are missing. One may have taken its place. */
export class Inquiry {
  /** The replicas that the Sentinels or the Cluster know of, including any that left before this client connected. */
  candidates: Address[] = [];
  #answers = new Map<string, Answer>();

  constructor(
    private readonly roll: Roll,
    private readonly witnesses: Witnesses,
  ) {}

  async listCandidates(): Promise<void> {
    this.candidates = (await this.witnesses.voters?.replicas()) ?? this.candidates;
  }

  /**
   * Gives the reason why the primary may not, if there is one.
   * @param since When a replica last went missing.
   */
  async objection(primary: Connection, since: number): Promise<string | undefined> {
    const { voters } = this.witnesses;
    const [standings, isBacked] = await Promise.all([this.#askReplicas(), voters?.standBy(primary, since)]);
    const promoted = [...standings].find(([, standing]) => standing === 'promoted');
    if (promoted) return `the replica ${promoted[0]} has been promoted, or follows one that has`;
    if (voters && !isBacked) return `no majority of ${voters.name} says that this is still the primary`;

    const { members, keepingUp, history } = this.roll;
    const now = performance.now();
    // Without voters nothing more can be learnt, and a replica that confirms has the write.
    if (!voters && keepingUp > 0) return undefined;
    const unheard = members.filter((member) => !isHeard(member));
    // Counted, since the voters may know a replica by another address than the primary does.
    const following = [...standings.values()].filter((standing) => standing === 'following').length;
    const isCutOff = following > (voters ? members.length - unheard.length : 0);
    const isRecent = unheard.some(({ behind }) => now - behind!.since < FAILOVER_MS);
    // The primary may be cut off from the voters too, who take a while to act on that.
    if (isCutOff && isRecent && !(await voters?.hearPrimary?.(since)))
      return 'a replica is cut off from the primary, and may be about to replace it';
    if (voters) return undefined;

    const isUnaccounted = ({ address, followed, goneAt = now }: Member): boolean =>
      (standings.get(addressOf(address ?? {})) ?? 'silent') === 'silent' &&
      followed === history!.id &&
      now - goneAt < PAUSE_MS;
    return unheard.some(isUnaccounted)
      ? 'the replica does not answer, and may have been promoted'
      : undefined;
  }

  async #askReplicas(): Promise<Map<string, Standing>> {
    // Voters who do not answer will not back the primary either.
    await this.listCandidates().catch(() => {});
    const { members, history } = this.roll;
    const suspects: { address: Address | undefined; followed?: string | undefined }[] =
      this.candidates.length > 0
        ? this.candidates.map((address) => ({ address }))
        : members.filter((member) => this.witnesses.voters || !isHeard(member));
    const earlier = this.#answers;
    this.#answers = new Map();
    const standings = new Map<string, Standing>();
    const questions = suspects.map(async ({ address, followed = history!.id }) => {
      if (!address) return;
      const key = addressOf(address);
      const answer = earlier.get(key) ?? {};
      this.#answers.set(key, answer);
      answer.pending ??= this.#ask(address, followed).then((standing) => {
        answer.pending = undefined;
        return (answer.standing = standing);
      });
      // A replica that was silent last time is not waited for. If it answers now, the next inquiry uses that.
      standings.set(key, answer.standing === 'silent' ? 'silent' : await answer.pending);
    });
    await Promise.all(questions);
    return standings;
  }

  /** Call when another replica goes missing, which makes the earlier answers out of date. */
  forgetAnswers(): void {
    this.#answers = new Map();
  }

  async #ask(address: Address, followed: string | undefined): Promise<Standing> {
    try {
      const dial = this.witnesses.dial(address);
      if (!dial) return 'silent';
      const info = await askOnce(dial, REPLICA_STALL_MS, (redis) =>
        Promise.all([redis.info('replication'), redis.info('persistence')]),
      );
      return standingIn(info.join('\n'), this.roll.history!, followed);
    } catch {
      return 'silent';
    }
  }
}
