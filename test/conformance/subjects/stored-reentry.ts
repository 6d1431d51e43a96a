import { until } from '../../support';
import { sleep } from '../tools';

export function storedReentry({ it, onRedis }) {
  const storedCounts = async (lock) => (await lock.inspect()).holders.map(({ count }) => count);
  // The slowest server of a quorum may be a moment behind.
  const untilStored = (lock, count) =>
    until(async () => expect(await storedCounts(lock)).toEqual([count]) ?? true);

  it('re-enters through any object of the same name, and counts in the store', ({ locks }) =>
    locks.getLock('a').withLock(async () => {
      const lock = locks.getLock('a');
      await lock.withLock(async () => {
        await locks.getReadWriteLock('a').writeLock.withLock(() => untilStored(lock, 3));
        await untilStored(lock, 2);
      });
      await untilStored(lock, 1);
    }));

  if (onRedis) {
    it('shows 2 in HVALS inside a nested section', async ({ locks, redis, prefix }) => {
      const lock = locks.getLock('a');
      const untilHvals = (values) =>
        until(async () => expect(await redis.hvals(`${prefix}a`)).toEqual(values) ?? true);
      await lock.withLock(async () => {
        await lock.withLock(() => untilHvals(['2']));
        await untilHvals(['1']);
      });
      await untilHvals([]);
    });
  }

  it('keeps the token, the signal and the lease on re-entry, whatever lease it asks for', ({ locks }) => {
    const lock = locks.getLock('a');
    const nest = async (outer) => {
      for (const leaseMs of [undefined, 1, 600_000]) {
        await lock.withLock(
          async ({ token, signal }) => {
            expect(token).toBe(outer.token);
            expect(signal).toBe(outer.signal);
            await sleep(5);
          },
          { leaseMs },
        );
        const leftMs = await lock.remainingLeaseMs();
        expect(leftMs).toBeGreaterThan(60_000);
        expect(leftMs).toBeLessThanOrEqual(120_000);
      }
    };
    return lock.withLock(nest, { leaseMs: 120_000 });
  });
}
