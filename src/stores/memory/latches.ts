import { LockUsageError } from '../../errors';
import { soon } from '../../timers';
import type { Action, Change, LatchStore, LatchView, Round } from '../latches';
import { HEARTBEAT_MS, type StoreListener } from '../store';

interface Counting {
  count: number;
  readonly since: number;
  watchedAt: number;
  outcome?: 'zero' | 'deleted';
}

export function latchConflict(name: string): LockUsageError {
  return new LockUsageError(name, 'is in use as another kind: a latch and a lock cannot share a name.');
}

/** The latches of a memory store. No attempt is ever repeated here, and a round is the record itself. */
export class MemoryLatches implements LatchStore {
  readonly counting = new Map<string, Counting>();

  constructor(
    private readonly listener: StoreListener,
    private readonly isLock: (name: string) => boolean,
  ) {}

  async read(name: string): Promise<LatchView> {
    const round = this.#find(name);
    if (!round) return { count: 0, ageMs: null, waitingClients: 0 };
    const now = performance.now();
    const waitingClients = now - round.watchedAt < 2 * HEARTBEAT_MS ? 1 : 0;
    return { count: round.count, ageMs: Math.floor(now - round.since), waitingClients, round };
  }

  async watch(name: string, round?: Round): Promise<LatchView> {
    const outcome = (round as Counting | undefined)?.outcome;
    if (outcome) return { count: 0, ageMs: null, waitingClients: 0, outcome };
    const current = this.#find(name);
    if (current) current.watchedAt = performance.now();
    return this.read(name);
  }

  change(name: string, action: Action, count = 0): Change {
    return async () => {
      const round = this.#find(name);
      if (action === 'set' ? round : !round) return { changed: false };
      if (!round) this.counting.set(name, { count, since: performance.now(), watchedAt: -Infinity });
      else if (action === 'delete') this.#end(name, round, 'deleted');
      else if (--round.count === 0) this.#end(name, round, 'zero');
      return { changed: true };
    };
  }

  #find(name: string): Counting | undefined {
    if (this.isLock(name)) throw latchConflict(name);
    return this.counting.get(name);
  }

  #end(name: string, round: Counting, outcome: Counting['outcome']): void {
    round.outcome = outcome;
    this.counting.delete(name);
    soon(() => this.listener.wake(name, 0));
  }
}
