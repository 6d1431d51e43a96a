import type { Action, Change, LatchStore, LatchView, Round, Sighting } from '../../latches';
import { storeProblem } from '../../store';
import { doubtAbout } from './operation';
import type { Operations } from './operations';

// lua/latch/rounds.lua has the same number.
const RECEIPT_MS = 60_000;
const LATE = `Redis took over ${RECEIPT_MS} ms to answer, and may have made the change`;

interface WireLatch {
  now: number;
  count?: string;
  round?: string;
  since?: string;
  waiting: number;
  outcome?: LatchView['outcome'];
  traced?: number;
}

type RedisView = LatchView & { readonly round?: string; readonly sighting: Sighting };

/** Latches on Redis, by way of lua/latch/. */
export class RedisLatches implements LatchStore {
  #sequence = 0;

  /** @param listen Opens the client's inbox, and tests its connection. */
  constructor(
    private readonly operations: Operations,
    private readonly clientId: string,
    private readonly listen: () => void,
  ) {}

  watch(name: string, round: Round = ''): Promise<RedisView> {
    this.listen();
    return this.read(name, 'watch', round as string);
  }

  async read(name: string, action = 'read', round = ''): Promise<RedisView> {
    const [found, outcome] = await this.operations.run<WireLatch>(name, 'latch', [action, round]);
    // A latch that such a server has evicted would pass for one at zero.
    if (outcome.refusal && !found.count) throw outcome.refusal;
    return {
      count: Number(found.count ?? 0),
      ageMs: found.since ? Math.max(0, found.now - Number(found.since)) : null,
      waitingClients: found.waiting,
      round: found.round,
      outcome: found.outcome,
      sighting: { server: outcome.server, at: found.now },
      tracedAt: found.traced,
      recovering: outcome.recovery !== undefined,
    };
  }

  /** Reads first, which ties the request to a round and a deadline: a copy that comes late then does nothing. */
  change(name: string, action: Action, newCount = 0): Change {
    const id = `${this.clientId}:${(++this.#sequence).toString(36)}`;
    let seen: RedisView | undefined;
    return async () => {
      const { count, round = '', sighting } = (seen ??= await this.read(name));
      if (action === 'set' ? count > 0 : count === 0) return { changed: false, sighting };
      const args = [action, round, id, `${sighting.at + RECEIPT_MS}`, `${newCount}`];
      const [answer, outcome] = await this.operations.run<string>(name, 'latch', args, true);
      if (answer === 'late') throw storeProblem(LATE, '', false);
      const doubt = doubtAbout(outcome);
      if (doubt) throw doubt;
      return { changed: answer === 'yes', sighting: { ...sighting, server: outcome.server } };
    };
  }
}
