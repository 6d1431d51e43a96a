import { LockUsageError } from '../errors';
import { NamedLatch } from '../latches/latch';
import type { Tickets } from '../leasing/tickets';
import type { NamedLockState } from '../state';

/** A key under our prefix may be a lock, a latch or somebody's data. */
function unlessOtherKind<T>(state: Promise<T>): Promise<T | undefined> {
  return state.catch((error: unknown) => {
    if (error instanceof LockUsageError) return undefined;
    throw error;
  });
}

export async function* listLocks(tickets: Tickets, pattern: string): AsyncGenerator<NamedLockState, void> {
  const inspect = async (name: string): Promise<NamedLockState | undefined> => {
    const lock = await unlessOtherKind(tickets.query(name, (store) => store.inspect(name)));
    if (lock) return lock.holders.length + lock.waiters.length > 0 ? { name, ...lock } : undefined;
    const latch =
      tickets.store.latches && (await unlessOtherKind(new NamedLatch(name, tickets, 0).inspect()));
    return latch?.count ? { name, holders: [], waiters: [], latch } : undefined;
  };

  const seen = new Set<string>();
  let pages: AsyncIterator<string[]> | undefined;
  for (;;) {
    const page = await tickets.query(pattern, async (store) => {
      try {
        return await (pages ??= store.names(pattern)[Symbol.asyncIterator]()).next();
      } catch (error) {
        // The retry starts the scan from the beginning.
        pages = undefined;
        throw error;
      }
    });
    if (page.done) return;
    const names = page.value.filter((name) => !seen.has(name) && seen.add(name));
    for (const state of await Promise.all(names.map(inspect))) {
      if (state) yield state;
    }
  }
}
