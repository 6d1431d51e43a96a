import { LockUsageError } from '../errors';
import { NamedLatch } from '../latches/latch';
import type { LeaseManager } from '../leasing/manager';
import type { NamedLockState } from '../state';

/** A key under our prefix may be a lock, a latch or somebody's data. */
function unlessOtherKind<T>(state: Promise<T>): Promise<T | undefined> {
  return state.catch((error: unknown) => {
    if (error instanceof LockUsageError) return undefined;
    throw error;
  });
}

export async function* listLocks(
  leases: LeaseManager,
  pattern: string,
): AsyncGenerator<NamedLockState, void> {
  const inspect = async (name: string): Promise<NamedLockState | undefined> => {
    const lock = await unlessOtherKind(leases.query(name, (store) => store.inspect(name)));
    if (lock) return lock.holders.length + lock.waiters.length > 0 ? { name, ...lock } : undefined;
    const latch = leases.store.latches && (await unlessOtherKind(new NamedLatch(name, leases, 0).inspect()));
    return latch?.count ? { name, holders: [], waiters: [], latch } : undefined;
  };

  const seen = new Set<string>();
  let pages: AsyncIterator<string[]> | undefined;
  for (;;) {
    const page = await leases.query(pattern, async (store) => {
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
