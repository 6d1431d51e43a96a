import { LockLostError, LockTimeoutError } from 'redis-baton';
import { aborted, createRoom, exclusiveKinds, gate, locked, nextTurn, nothing, times, track } from '../tools';

export function untilEnd({ it, ordered }) {
  const STYLES = {
    withLock: (_, lock) => lock.withLock(nothing),
    acquire: async (_, lock) => (await lock.acquire()).release(),
    lock: (locks, lock) => locked(locks, lock, nothing),
    'a call that is not reentrant': (_, lock) => lock.withLock(nothing, { reentrant: false }),
  };
  const KINDS = [...exclusiveKinds(ordered), ['read lock', (locks) => locks.getReadWriteLock('a').readLock]];
  for (const [kind, get] of KINDS) {
    it(`${String(kind)}: stays held until the end, in every call style`, async ({ locks, rival }) => {
      for (const use of Object.values(STYLES)) {
        const isLocked = () => get(rival).isLocked();
        expect(await locks.holdUntilEnd(() => use(locks, get(locks)).then(isLocked))).toBe(true);
        await (await get(rival).acquire()).release();
      }
    });
  }

  it('lets later and parallel calls re-enter by turns, under one token', async ({ locks, rival, queued }) => {
    const lock = locks.getLock('a');
    const room = createRoom();
    const visit = () => lock.withLock(({ token }) => room.visit().then(() => [token, lock.getHoldCount()]));
    const blocker = await rival.getLock('a').acquire();
    const all = await queued(() =>
      locks.holdUntilEnd(async () => [...(await times(5, visit)), await visit()]),
    );
    await blocker.release();
    const seen = await all.result;
    expect(seen).toEqual(Array(6).fill([seen[0][0], 1]));
    expect(room).toMatchObject({ peak: 1, count: 6 });
  });

  it('gives each parallel call its own limit while the lock is busy', async ({ locks, rival }) => {
    const lock = locks.getLock('a');
    const blocker = await rival.getLock('a').acquire();
    await locks.holdUntilEnd(async () => {
      const [first, second, third] = [30, 5, undefined].map((waitMs) =>
        track(lock.withLock(nothing, { waitMs })),
      );
      await expect(second.result).rejects.toThrow(LockTimeoutError);
      await expect(first.result).rejects.toThrow(LockTimeoutError);
      await blocker.release();
      await third.result;
    });
  });

  it('loses no update that is written after the call has left', async ({ locks, rival }) => {
    let stored = 0;
    const transaction = (client) =>
      client.holdUntilEnd(async () => {
        const pending = await client.getLock('a').withLock(() => stored + 1);
        await nextTurn();
        stored = pending;
      });
    await times(10, (i) => transaction([locks, rival][i % 2]));
    // Under one outer hold, it is the turn that is kept.
    await locks.getLock('a').withLock(() => times(10, () => transaction(locks)));
    expect(stored).toBe(20);
  });

  it('keeps the turn of a run on a handle that was taken before it', async ({ locks }) => {
    await using hold = await locks.getLock('a').acquire();
    let stored = 0;
    await times(5, () =>
      locks.holdUntilEnd(async () => {
        const pending = await hold.run(() => stored + 1);
        await hold.run(() => nextTurn());
        await nextTurn();
        stored = pending;
      }),
    );
    expect(stored).toBe(5);
  });

  it('lasts until the outermost ends, and releases after a throw', async ({ locks }) => {
    const lock = locks.getLock('a');
    const outer = locks.holdUntilEnd(async () => {
      await locks.holdUntilEnd(() => lock.withLock(nothing));
      throw new Error(`locked: ${await lock.isLocked()}`);
    });
    await expect(outer).rejects.toThrow('locked: true');
  });

  it('keeps the turn of a nested one until its own end, so that parallel ones lose no update', async ({
    locks,
  }) => {
    const lock = locks.getLock('a');
    let stored = 0;
    const transaction = () =>
      locks.holdUntilEnd(async () => {
        const pending = await lock.withLock(() => stored + 1);
        await lock.withLock(nextTurn);
        await lock.isLocked();
        stored = pending;
      });
    const isLocked = await locks.holdUntilEnd(() => times(10, transaction).then(() => lock.isLocked()));
    expect({ stored, isLocked }).toEqual({ stored: 10, isLocked: true });
  });

  it('tells a nested one of the loss of a lock of the outer one', async ({ locks, rival }) => {
    let inner: Promise<unknown>;
    const outer = locks.holdUntilEnd(async () => {
      await locks.getLock('a').withLock(nothing);
      inner = locks.holdUntilEnd(({ signal }) =>
        rival
          .getLock('a')
          .forceUnlock()
          .then(() => aborted(signal)),
      );
      await inner.catch(nothing);
    });
    await expect(outer).rejects.toThrow(LockLostError);
    await expect(inner).rejects.toThrow(LockLostError);
  });

  it('lets a nested one outlast the outer one, and keeps a call that outlasts the nested one', async ({
    locks,
  }) => {
    const [a, b, c] = ['a', 'b', 'c'].map((name) => locks.getLock(name));
    const held = () => Promise.all([a, b, c].map((lock) => lock.isLocked()));
    const [innerEnded, outerEnded] = [gate(), gate()];
    let lasting: Promise<unknown>;
    await locks.holdUntilEnd(async () => {
      const late = await locks.holdUntilEnd(() => track(innerEnded.opened.then(() => a.withLock(nothing))));
      innerEnded.open();
      await late.result;
      expect(await a.isLocked()).toBe(true);
      await new Promise((entered) => {
        lasting = locks.holdUntilEnd(async () => {
          await b.withLock(entered);
          await outerEnded.opened;
          return c.withLock(nothing).then(held);
        });
      });
    });
    outerEnded.open();
    expect(await lasting).toEqual([false, true, true]);
  });

  it('covers a query that starts only when it is awaited, as those of Knex and Mongoose do', async ({
    locks,
  }) => {
    const lock = locks.getLock('a');
    // oxlint-disable-next-line unicorn/no-thenable
    const lazy = (start) => ({ then: (resolve, reject) => start().then(resolve, reject) });
    const takeAndLook = () => lock.withLock(nothing).then(() => lock.isLocked());
    expect(await locks.holdUntilEnd(() => lazy(takeAndLook))).toBe(true);
    expect(await lock.withLock(() => lazy(async () => lock.getHoldCount()))).toBe(1);
    expect(await locks.runAsOwner(() => lazy(() => lock.lock().then(() => lock.unlock())))).toBeUndefined();
  });

  it('aborts its signal and rejects when a lock is lost after its call', async ({ locks, rival }) => {
    const held = locks.holdUntilEnd(async ({ signal }) => {
      await locks.getMultiLock(['a', 'b']).withLock(nothing);
      await rival.getLock('b').forceUnlock();
      await aborted(signal);
    });
    await expect(held).rejects.toThrow(LockLostError);
  });

  it('keeps nothing of a multi-lock that did not get all its members', async ({ locks, rival }) => {
    await using _blocker = await rival.getLock('c').acquire();
    const attempt = () => locks.getMultiLock(['a', 'b', 'c', 'd']).tryAcquire({ waitMs: 20 });
    await locks.holdUntilEnd(async () => {
      await locks.getLock('a').withLock(nothing);
      expect([await attempt(), await locks.holdUntilEnd(attempt)]).toEqual([null, null]);
      const held = await Promise.all(['a', 'b', 'd'].map((name) => locks.getLock(name).isLocked()));
      expect(held).toEqual([true, false, false]);
    });
  });

  it('leaves a handle held past its end, and a late call alone', async ({ locks }) => {
    const [a, b] = [locks.getLock('a'), locks.getLock('b')];
    const ended = gate();
    let late: Promise<unknown>;
    const hold = await locks.holdUntilEnd(() => {
      late = ended.opened.then(() => b.withLock(nothing));
      return a.acquire();
    });
    ended.open();
    await late;
    expect([await a.isLocked(), await b.isLocked()]).toEqual([true, false]);
    await hold.release();
  });

  it('releases a lock that arrives after its end when that call leaves', async ({ locks, rival, queued }) => {
    const blocker = await rival.getLock('a').acquire();
    const late = await queued(
      async () => (await locks.holdUntilEnd(() => track(locks.getLock('a').withLock(() => 'in')))).result,
    );
    await blocker.release();
    expect(await late.result).toBe('in');
  });

  it('says why a lock that was read cannot be written later', ({ locks }) =>
    locks.holdUntilEnd(async () => {
      const { readLock, writeLock } = locks.getReadWriteLock('a');
      await readLock.withLock(nothing);
      await expect(writeLock.withLock(nothing)).rejects.toThrow(/for reading earlier in this holdUntilEnd/);
    }));
}
