import { LockLostError, LockNotHeldError, LockUsageError } from 'redis-baton';
import { until } from '../../support';
import {
  aborted,
  createRoom,
  failureOf,
  gate,
  haveAborted,
  locked,
  nextTurn,
  nothing,
  range,
  resultsOf,
  sleep,
  times,
  WATCHDOG_MS,
} from '../tools';

const read = (locks) => locks.getReadWriteLock('a').readLock;
const write = (locks) => locks.getReadWriteLock('a').writeLock;

/** A body that ends only when so many are in it together. */
function meeting(size) {
  const full = gate();
  let inside = 0;
  return () => (++inside === size && full.open(), full.opened);
}

export function readWrite({ it, slow, ordered }) {
  it('shares among readers, and lets the writer in after the last', async ({ locks, rival, queued }) => {
    const [first, second] = [await read(locks).acquire(), await read(rival).tryAcquire()];
    const writer = await queued(() => write(rival).withLock(nothing));
    await first.release();
    expect([await read(locks).isLocked(), await write(locks).isLocked(), writer.pending]).toEqual([
      true,
      false,
      true,
    ]);
    await second.release();
    await writer.result;
  });

  it('lets 20 blocked readers in together after the writer', async ({ locks, rival, queued }) => {
    const writer = await write(locks).acquire();
    const meet = meeting(20);
    const readers = [];
    for (const i of range(20)) readers.push(await queued(() => read([locks, rival][i % 2]).withLock(meet)));
    expect([await read(locks).isLocked(), await write(locks).isLocked()]).toEqual([false, true]);
    await writer.release();
    await Promise.all(readers.map(({ result }) => result));
  });

  it('admits 100 readers of one client to a free lock without queueing them', async ({ locks }) => {
    const waiting = jest.fn();
    locks.on('waiting', waiting);
    const meet = meeting(100);
    await times(100, () => read(locks).withLock(meet));
    expect(waiting).not.toHaveBeenCalled();
  });

  it('never has a writer beside anybody, in a mix over several clients', async ({ clients }) => {
    const WRITER = 100;
    const room = createRoom();
    const all = clients(3);
    await times(9, async (i) => {
      for (const round of range(8)) {
        if ((i + round) % 4 === 0) await write(all[i % 3]).withLock(() => room.visit(WRITER));
        else await read(all[i % 3]).withLock(() => room.visit());
      }
    });
    expect(room.peak).toBe(WRITER);
  });

  it('runs nested reads side by side, past a waiting writer', async ({ locks, rival, queued }) => {
    const writer = await read(locks).withLock(async () => {
      const waiter = await queued(() => write(rival).withLock(nothing));
      const meet = meeting(3);
      await times(3, () => read(locks).withLock(meet));
      expect(waiter.pending).toBe(true);
      return waiter;
    });
    await writer.result;
  });

  it('lets a writer read, counts each side, and keeps writing when that read ends', ({
    locks,
    rival,
    isBusy,
  }) =>
    locked(locks, write(locks), async () => {
      const counts = () => [write(locks).getHoldCount(), read(locks).getHoldCount()];
      await expect(read(locks).unlock()).rejects.toThrow(LockNotHeldError);
      await write(locks).withLock(() =>
        read(locks).withLock(async () => {
          expect(counts()).toEqual([2, 1]);
          expect([await read(locks).isLocked(), await isBusy(read(rival))]).toEqual([false, true]);
        }),
      );
      await read(locks).lock();
      await read(locks).unlock();
      expect([counts(), await isBusy(read(rival))]).toEqual([[1, 0], true]);
    }));

  it("keeps a writer's nested writes apart from its nested reads", ({ locks }) =>
    write(locks).withLock(async () => {
      const room = createRoom();
      await times(9, (i) =>
        i % 3 ? read(locks).withLock(() => room.visit()) : write(locks).withLock(() => room.visit(100)),
      );
      expect(room.peak).toBe(100);
    }));

  it('refuses an upgrade at once, and keeps the read hold', async ({ locks }) => {
    const upgrade = async () => {
      for (const call of [
        write(locks).withLock(nothing),
        write(locks).tryAcquire(),
        locks.getLock('a').acquire(),
      ].map(failureOf)) {
        expect(await call).toBeInstanceOf(LockUsageError);
        expect((await call).message).toContain('upgrade');
      }
      expect(read(locks).getHoldCount()).toBe(1);
    };
    await read(locks).withLock(upgrade);
    await locked(locks, read(locks), upgrade);
    await write(locks).withLock(() => read(locks).withLock(upgrade));
  });

  it('names the read section in between when a writer may not write', ({ locks }) =>
    write(locks).withLock(() =>
      read(locks).withLock(() =>
        expect(write(locks).acquire()).rejects.toThrow(/inside a read section, although a write section/),
      ),
    ));

  it('downgrades with lock() and unlock(): readers enter, writers do not', ({
    locks,
    rival,
    queued,
    isBusy,
  }) =>
    locks.runAsOwner(async () => {
      await write(locks).lock();
      const reader = await queued(() => read(rival).withLock(nothing));
      await read(locks).lock();
      await write(locks).unlock();
      await reader.result;
      expect([write(locks).getHoldCount(), read(locks).getHoldCount(), await isBusy(write(rival))]).toEqual([
        0,
        1,
        true,
      ]);
      await expect(write(locks).lock()).rejects.toThrow(LockUsageError);
      await read(locks).unlock();
    }));

  it('stays exclusive through a downgrade for a nested write that still waits', ({ locks, rival, isBusy }) =>
    locks.runAsOwner(async () => {
      await write(locks).lock();
      const due = gate();
      const nested = locks.runAsOwner(() =>
        due.opened.then(() => write(locks).withLock(() => isBusy(read(rival)))),
      );
      await read(locks).lock();
      due.open();
      await nextTurn();
      await write(locks).unlock();
      await read(locks).unlock();
      expect(await nested).toBe(true);
    }));

  it('downgrades with a handle, and no waiting writer slips in between', async ({ locks, rival, queued }) => {
    let writer;
    const reading = await write(locks).withLock(async () => {
      writer = await queued(() => write(rival).withLock(nothing));
      return read(locks).acquire();
    });
    await until(() => read(rival).isLocked());
    expect(await reading.run(() => read(locks).withLock(() => writer.pending))).toBe(true);
    await reading.release();
    await writer.result;
  });

  it('forces only the side that is asked, and tells every reader', async ({ locks, rival }) => {
    const readers = [await read(locks).acquire(), await read(rival).acquire()];
    expect(await write(locks).forceUnlock()).toBe(false);
    expect(await read(locks).forceUnlock()).toBe(true);
    for (const { signal } of readers) expect(await aborted(signal)).toBeInstanceOf(LockLostError);
    await write(rival).withLock(async () => expect(await read(locks).forceUnlock()).toBe(false));
  });

  it("keeps each reader's lease apart from the others'", async ({ locks, rival }) => {
    const long = await read(locks).acquire({ leaseMs: 90_000 });
    await read(rival).withLock(nothing, { leaseMs: 20_000 });
    expect(await read(locks).remainingLeaseMs()).toBeGreaterThan(60_000);
    await using _short = await read(rival).acquire({ leaseMs: 20_000 });
    await long.release();
    expect(await read(locks).remainingLeaseMs()).toBeLessThanOrEqual(20_000);
  });

  slow('a reader that expires takes no other with it, and is not kept alive by one', async ({ clients }) => {
    const [locks, rival] = clients(2, { watchdogMs: WATCHDOG_MS });
    const renewed = [await read(locks).acquire(), await read(rival).acquire()];
    const fixed = await read(rival).acquire({ leaseMs: 1000 });
    expect(await write(rival).tryAcquire({ waitMs: WATCHDOG_MS * 1.3 })).toBeNull();
    expect(fixed.signal.aborted).toBe(true);
    expect((await read(locks).inspect()).holders).toHaveLength(2);
    for (const { release } of renewed) await release();
    await (await write(rival).tryAcquire()).release();
  });

  slow("a longer read that has ended does not prolong a reader's lease", async ({ locks, rival }) => {
    const hold = await read(locks).acquire({ leaseMs: 2000 });
    await hold.run(() => read(locks).withLock(nothing, { leaseMs: 600_000 }));
    await read(rival).withLock(nothing, { leaseMs: 600_000 });
    const { signal } = hold;
    expect(await write(rival).withLock(() => haveAborted(signal), { waitMs: 15_000 })).toBe(true);
  });

  slow('readers enter together when a write lease runs out', async ({ locks, rival }) => {
    const { signal } = await write(locks).acquire({ leaseMs: 1000 });
    const meet = meeting(2);
    expect(
      await times(2, (i) => read([locks, rival][i]).withLock(() => meet().then(() => haveAborted(signal)))),
    ).toEqual([true, true]);
  });

  slow('renewal goes on through a downgrade', async ({ clients, isBusy }) => {
    const [locks, rival] = clients(2, { watchdogMs: WATCHDOG_MS });
    await using _reading = await write(locks).withLock(() => read(locks).acquire());
    await sleep(WATCHDOG_MS * 1.3);
    expect([await isBusy(write(rival)), await isBusy(read(rival))]).toEqual([true, false]);
  });

  if (!ordered) {
    it("reports the side that a quorum's majority holds, whatever one server has", async ({
      locks,
      clients,
      deployment,
    }) => {
      for (const { url } of deployment.servers) {
        const [stray] = clients(1, { quorum: undefined, redis: url });
        await using _writing = await write(stray).acquire();
        await using _reading = await read(locks).acquire();
        // Ten in a row, since servers answer in any order. Repeated, since a slow one is not waited for.
        const tenInARow = async () => {
          for (let i = 0; i < 10; i++) if (!(await read(locks).isLocked())) return false;
          return true;
        };
        await until(tenInARow, { timeoutMs: 1000, intervalMs: 200 });
      }
    });
    return;
  }

  it('serves in order of arrival, and neighbouring readers together', async ({
    locks,
    rival,
    queued,
    isBusy,
  }) => {
    const first = await read(locks).acquire();
    const [entered, waiters] = [[], []];
    const groups = [
      [write, 1],
      [read, 3],
      [write, 1],
      [write, 1],
      [read, 2],
    ];
    for (const [group, [side, size]] of groups.entries()) {
      const meet = meeting(size);
      for (const i of range(size))
        waiters.push(
          await queued(() =>
            side([locks, rival][(group + i) % 2]).withLock(() => (entered.push(group), meet())),
          ),
        );
    }
    // A new reader may not pass the waiting writer, or writers could starve.
    expect(await isBusy(read(locks))).toBe(true);
    await first.release();
    await resultsOf(waiters);
    expect(entered).toEqual([0, 1, 1, 1, 2, 3, 4, 4]);
  });

  it('lets readers in when the writer ahead of them gives up', async ({ locks, rival, queued }) => {
    await using _first = await read(locks).acquire();
    const controller = new AbortController();
    await queued(() => write(rival).acquire({ signal: controller.signal }));
    const reader = await queued(() => read(locks).withLock(() => 'in'));
    controller.abort();
    expect(await reader.result).toBe('in');
  });
}
