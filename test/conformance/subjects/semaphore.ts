import { LockLostError, LockUsageError } from 'redis-baton';
import {
  aborted,
  createRoom,
  gate,
  haveAborted,
  nothing,
  range,
  resultsOf,
  sleep,
  times,
  WATCHDOG_MS,
} from '../tools';

const get = (locks, capacity = 5) => locks.getSemaphore('a', capacity);

export function semaphore({ it, slow, ordered }) {
  if (!ordered) {
    it('is refused, with the reason', ({ locks }) => {
      expect(() => get(locks)).toThrow(LockUsageError);
      expect(() => get(locks)).toThrow(/semaphore.*quorum/);
    });
    return;
  }

  it('counts permits taken singly and in bulk, and gives each back once', async ({
    locks,
    rival,
    isBusy,
  }) => {
    const available = () => get(rival).availablePermits();
    expect(await available()).toBe(5);
    const one = await get(locks).acquire();
    const three = await get(rival).tryAcquire({ permits: 3 });
    expect([await available(), await isBusy(get(locks), { permits: 2 }), await isBusy(get(locks))]).toEqual([
      1,
      true,
      false,
    ]);
    await three.release();
    await three.release();
    expect(await available()).toBe(4);
    await one.release();
    expect(await available()).toBe(5);
  });

  it('makes a caller wait until enough permits have come back', async ({ locks, rival, queued }) => {
    const holds = await times(5, () => get(locks).acquire());
    const waiter = await queued(() => get(rival).tryAcquire({ permits: 3, waitMs: 30_000 }));
    for (const { release } of holds.splice(0, 2)) await release();
    expect([await get(rival).availablePermits(), waiter.pending]).toEqual([2, true]);
    await holds.pop().release();
    holds.push(await waiter.result);
    expect(await get(rival).availablePermits()).toBe(0);
    for (const { release } of holds) await release();
  });

  it('lets no small request pass a large one, until that gives up', async ({
    locks,
    rival,
    queued,
    isBusy,
  }) => {
    await using _hold = await get(locks).acquire();
    const controller = new AbortController();
    await queued(() => get(rival).acquire({ permits: 5, signal: controller.signal }));
    expect(await isBusy(get(locks))).toBe(true);
    const small = await queued(() => get(locks).withLock(() => 'in'));
    controller.abort();
    expect(await small.result).toBe('in');
  });

  it('admits with one release all the waiters that fit', async ({ locks, rival, queued }) => {
    const hold = await get(locks).acquire({ permits: 5 });
    const waiters = [];
    for (const permits of [2, 1, 2, 1])
      waiters.push(await queued(() => get([locks, rival][permits % 2]).acquire({ permits })));
    await hold.release();
    const last = waiters.pop();
    const admitted = await resultsOf(waiters);
    expect([await get(locks).availablePermits(), last.pending]).toEqual([0, true]);
    for (const { release } of admitted) await release();
    await (await last.result).release();
  });

  for (const weights of [[1, 2, 3, 5], [2], [1, 2 ** 31 - 1]]) {
    const capacity = Math.max(...weights);
    it(`never exceeds ${capacity} permits when clients ask for ${weights.join(', ')}`, async ({
      clients,
    }) => {
      const room = createRoom();
      const all = clients(3);
      await times(6, async (i) => {
        for (const round of range(8)) {
          const permits = weights[(i + round) % weights.length];
          await get(all[i % 3], capacity).withLock(() => room.visit(permits), { permits });
        }
      });
      expect(room.peak).toBe(capacity);
    });
  }

  it("lets nested calls take turns on their parent's permits, and take no more", ({ locks }) =>
    get(locks).withLock(
      async () => {
        const room = createRoom();
        const pair = gate();
        let entered = 0;
        await times(8, () =>
          get(locks).withLock(async () => {
            if (++entered === 2) pair.open();
            room.inside++;
            await pair.opened;
            expect(await get(locks).availablePermits()).toBe(3);
            await room.visit(0);
            room.inside--;
          }),
        );
        expect(room.peak).toBe(2);
        await expect(get(locks).acquire({ permits: 3 })).rejects.toThrow(LockUsageError);
      },
      { permits: 2 },
    ));

  it('gives back with unlock() what lock() took', ({ locks }) =>
    locks.runAsOwner(async () => {
      await get(locks).lock({ permits: 4 });
      expect(await get(locks).availablePermits()).toBe(1);
      await get(locks).unlock();
      expect(await get(locks).availablePermits()).toBe(5);
    }));

  it("extends one holder's lease, and not the others'", async ({ locks }) => {
    await using extended = await get(locks).acquire({ leaseMs: 20_000 });
    await using _other = await get(locks).acquire({ leaseMs: 20_000, permits: 2 });
    await extended.extend(90_000);
    const { holders } = await get(locks).inspect();
    expect(holders.filter(({ leaseLeftMs }) => leaseLeftMs > 20_000)).toMatchObject([{ permits: 1 }]);
  });

  slow('expired permits come back once, while renewed ones stay out', async ({ clients }) => {
    const [locks, rival] = clients(2, { watchdogMs: WATCHDOG_MS });
    await using _renewed = await get(locks, 22).acquire({ permits: 2 });
    const expiring = await times(20, () => get(locks, 22).acquire({ leaseMs: 1500 }));
    const signals = expiring.map(({ signal }) => signal);
    await get(rival, 22).withLock(async () => expect(await haveAborted(...signals)).toBe(true), {
      permits: 20,
    });
    for (const hold of expiring) {
      await expect(hold.extend(60_000)).rejects.toThrow(LockLostError);
      await expect(hold.release()).rejects.toThrow(LockLostError);
    }
    await sleep(WATCHDOG_MS / 2);
    expect(await get(rival, 22).availablePermits()).toBe(20);
  });

  it('evicts every holder on forceUnlock', async ({ locks, rival }) => {
    const holds = [await get(locks).acquire(), await get(rival).acquire({ permits: 2 })];
    expect(await get(locks).forceUnlock()).toBe(true);
    await Promise.all(holds.map(({ signal }) => aborted(signal)));
    await get(locks).withLock(nothing, { permits: 5, waitMs: 0 });
  });
}
