import type { Change, LatchStore, LatchView, Round, Sighting } from '../latches';
import { StoreError } from '../store';
import type { Batch } from './batch';
import type { Batcher } from './batcher';
import { failure } from './failures';

// lua/lib/latch.lua has the same number.
const RECEIPT_MS = 60_000;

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

/** Latches on Redis, by way of lua/operations/latch.lua. */
export class RedisLatches implements LatchStore {
  #sequence = 0;

  /** @param listen Opens the client's inbox, and tests its connection. */
  constructor(
    private readonly batcher: Batcher,
    private readonly clientId: string,
    private readonly listen: () => void,
  ) {}

  read(name: string): Promise<RedisView> {
    return this.#look(name, 'read', '');
  }

  watch(name: string, round: Round = ''): Promise<RedisView> {
    this.listen();
    return this.#look(name, 'watch', round as string);
  }

  set(name: string, count: number): Change {
    return this.#change(name, 'set', `${count}`);
  }

  countDown(name: string): Change {
    return this.#change(name, 'down');
  }

  delete(name: string): Change {
    return this.#change(name, 'delete');
  }

  async #look(name: string, action: 'read' | 'watch', round: string): Promise<RedisView> {
    const [found, { link, graceMs }] = await this.#run<WireLatch>(name, action, [round], false);
    // A latch that such a server has evicted would pass for one at zero.
    if (link!.eviction.refusal && !found.count) throw link!.eviction.refusal;
    return {
      count: Number(found.count ?? 0),
      ageMs: found.since ? Math.max(0, found.now - Number(found.since)) : null,
      waitingClients: found.waiting,
      round: found.round,
      outcome: found.outcome,
      sighting: { server: link!.server, at: found.now },
      tracedAt: found.traced,
      recovering: graceMs > 0,
    };
  }

  /** Reads first, which ties the request to a round and a deadline: a copy that comes late then does nothing. */
  #change(name: string, action: 'set' | 'down' | 'delete', ...args: string[]): Change {
    const id = `${this.clientId}:${(++this.#sequence).toString(36)}`;
    let seen: RedisView | undefined;
    return async () => {
      const { count, round = '', sighting } = (seen ??= await this.read(name));
      if (action === 'set' ? count > 0 : count === 0) return { changed: false, sighting };
      const others = [round, id, `${sighting.at + RECEIPT_MS}`, ...args];
      const [answer, { confirmed, link }] = await this.#run<string>(name, action, others, true);
      if (answer === 'late') {
        const cause = new Error(`Redis took over ${RECEIPT_MS} ms to answer, and may have made the change`);
        throw new StoreError(`${cause.message}.`, cause, false, true);
      }
      if (confirmed !== true) throw confirmed || failure(new Error('a replica joined meanwhile'), true);
      return { changed: answer === 'yes', sighting: { ...sighting, server: link!.server } };
    };
  }

  #run<T>(name: string, first: string, others: string[], claims: boolean): Promise<[T, Batch]> {
    return new Promise((resolve, fail) => {
      const succeed = (result: T, batch: Batch): void => resolve([result, batch]);
      this.batcher.add({ name, verb: 'latch', script: 'manage', first, others, claims, succeed, fail });
    });
  }
}
