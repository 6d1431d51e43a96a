import { LockNotHeldError } from 'redis-baton';
import { exclusiveKinds, failureOf, locked, nothing } from '../tools';

export function callStyles({ it, ordered }) {
  const reading = (locks) => locks.getReadWriteLock('a').readLock;
  // A lock's opposite is one that it keeps out.
  const kinds = [
    ...exclusiveKinds(ordered).map(([kind, get]) => ({ kind, get, getOpposite: get })),
    { kind: 'read lock', get: reading, getOpposite: (locks) => locks.getReadWriteLock('a').writeLock },
  ];

  for (const { kind, get, getOpposite } of kinds) {
    it(`${kind}: every style holds it, frees it, and can take it again`, async ({ locks, rival, isBusy }) => {
      const lock = get(locks);
      const state = async () => [
        await lock.isLocked(),
        await get(rival).isLocked(),
        await isBusy(getOpposite(rival)),
      ];
      const whileHolding = async (handle) => {
        const seen = await state();
        await handle.release();
        return seen;
      };
      const styles = [
        () => lock.withLock(state),
        async () => (await lock.tryWithLock(state)).value,
        async () => whileHolding(await lock.acquire()),
        async () => whileHolding(await lock.tryAcquire()),
        () => locked(locks, lock, state),
        () => locks.runAsOwner(async () => (await lock.tryLock()) && state().finally(() => lock.unlock())),
      ];
      for (const style of styles) {
        expect(await style()).toEqual([true, true, true]);
        expect(await state()).toEqual([false, false, false]);
      }
    });

    it(`${kind}: the try forms report a busy lock without running anything`, async ({ locks, rival }) => {
      const hold = await getOpposite(rival).acquire();
      const lock = get(locks);
      const body = jest.fn();
      expect(await lock.tryWithLock(body)).toStrictEqual({ acquired: false });
      expect(await lock.tryAcquire()).toBeNull();
      expect(await locks.runAsOwner(() => lock.tryLock())).toBe(false);
      expect(body).not.toHaveBeenCalled();
      await hold.release();
    });

    it(`${kind}: counts entries, and is free only after the last unlock`, ({ locks, rival, isBusy }) =>
      locks.runAsOwner(async () => {
        const lock = get(locks);
        const state = async () => [
          lock.getHoldCount(),
          lock.isHeldByCurrentOwner(),
          await isBusy(getOpposite(rival)),
        ];
        expect(await state()).toEqual([0, false, false]);
        await lock.lock();
        expect(await state()).toEqual([1, true, true]);
        await lock.lock();
        expect(await state()).toEqual([2, true, true]);
        await lock.unlock();
        expect(await state()).toEqual([1, true, true]);
        await lock.unlock();
        expect(await state()).toEqual([0, false, false]);
      }));

    it(`${kind}: a stranger neither holds it nor can unlock it`, async ({ locks, rival, isBusy }) => {
      const lock = get(locks);
      const asStranger = () =>
        locks.detach(() =>
          locks.runAsOwner(async () => {
            expect([lock.isHeldByCurrentOwner(), lock.getHoldCount()]).toEqual([false, 0]);
            await expect(lock.unlock()).rejects.toThrow(LockNotHeldError);
          }),
        );
      await locked(locks, lock, async () => {
        await asStranger();
        expect(await isBusy(getOpposite(rival))).toBe(true);
      });
      await asStranger();
    });
  }

  it('gives the result of a body, synchronous or not, falsy or not', async ({ locks }) => {
    const lock = locks.getLock('a');
    expect(await lock.withLock(() => 0)).toBe(0);
    expect(await lock.withLock(async () => 'later')).toBe('later');
    expect(await lock.tryWithLock(() => false)).toStrictEqual({ acquired: true, value: false });
    expect(await lock.tryWithLock(nothing)).toStrictEqual({ acquired: true, value: undefined });
    expect(await locks.runAsOwner(() => 1)).toBe(1);
    expect(locks.detach(() => 2)).toBe(2);
  });

  it('passes on whatever a body throws, and releases', async ({ locks }) => {
    const lock = locks.getLock('a');
    for (const thrown of [new Error('own'), 'text', undefined]) {
      const throwing = () => {
        throw thrown;
      };
      expect(await failureOf(lock.withLock(throwing))).toBe(thrown);
      expect(await failureOf(lock.tryWithLock(async () => throwing()))).toBe(thrown);
      expect(await lock.isLocked()).toBe(false);
    }
  });

  it('releases a handle at the end of `await using`, also on a throw', async ({ locks }) => {
    const lock = locks.getLock('a');
    const use = async () => {
      await using _hold = await lock.acquire();
      throw new Error(`locked: ${await lock.isLocked()}`);
    };
    await expect(use()).rejects.toThrow('locked: true');
    expect(await lock.isLocked()).toBe(false);
  });

  it("lets a handle's members be destructured", async ({ locks }) => {
    const lock = locks.getLock('a');
    const { signal, token, tokens, extend, run, release } = await lock.acquire();
    await extend(60_000);
    expect(await run((hold) => hold.token)).toBe(token);
    expect(tokens).toEqual({ a: token });
    await release();
    expect([signal.aborted, await lock.isLocked()]).toEqual([false, false]);
  });

  it('spares the next holder when a handle is released twice', async ({ locks, rival, isBusy }) => {
    const first = await locks.getLock('a').acquire();
    await Promise.all([first.release(), first.release()]);
    const second = await locks.getLock('a').acquire();
    await first.release();
    expect(await isBusy(rival.getLock('a'))).toBe(true);
    await second.release();
  });

  it('refuses to run in or extend a hold that has ended', async ({ locks }) => {
    const lock = locks.getLock('a');
    const handle = await lock.acquire();
    await handle.release();
    await expect(handle.run(nothing)).rejects.toThrow(LockNotHeldError);
    await expect(handle.extend(1000)).rejects.toThrow(LockNotHeldError);
    const { extend } = await lock.withLock((hold) => hold);
    await expect(extend(1000)).rejects.toThrow(LockNotHeldError);
  });
}
