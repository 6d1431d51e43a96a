import { LockUsageError } from '../errors';
import type { Tickets } from '../leasing/tickets';
import type { NamedLockState } from '../state';

export async function* listLocks(tickets: Tickets, pattern: string): AsyncGenerator<NamedLockState, void> {
  const inspect = async (name: string): Promise<NamedLockState | undefined> => {
    try {
      return { name, ...(await tickets.query(name, (store) => store.inspect(name))) };
    } catch (error) {
      // A hash under our prefix that is not a lock.
      if (error instanceof LockUsageError) return undefined;
      throw error;
    }
  };

  const seen = new Set<string>();
  let pages: AsyncIterator<string[]> | undefined;
  for (;;) {
    const page = await tickets.query(pattern, async (store) => {
      try {
        return await (pages ??= store.names(pattern)[Symbol.asyncIterator]()).next();
      } catch (error) {
        // The repeat starts the scan again.
        pages = undefined;
        throw error;
      }
    });
    if (page.done) return;
    const names = page.value.filter((name) => !seen.has(name) && seen.add(name));
    for (const state of await Promise.all(names.map(inspect))) {
      if (state && state.holders.length + state.waiters.length > 0) yield state;
    }
  }
}
