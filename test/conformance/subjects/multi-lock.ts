import { once } from 'node:events';
import { LockLostError, LockTimeoutError, LockUsageError } from 'redis-baton';
import { aborted, blockEventLoop, createRoom, failureOf, gate, range, sleep, times, track } from '../tools';

// In Cluster these lie in different slots.
const NAMES = ['a', 'b', 'c', 'd'];

const heldOf = async (locks, names = NAMES) => {
  const held = await Promise.all(names.map((name) => locks.getLock(name).isLocked()));
  return names.filter((_, i) => held[i]);
};

export function multiLock({ it, slow }) {
  it('holds every member once, with a token each, and lets the body re-enter them', async ({
    locks,
    rival,
  }) => {
    await locks
      .getMultiLock(['c', locks.getLock('a'), 'a', locks.getMultiLock(['d', 'b'])])
      .withLock(async ({ token, tokens }) => {
        expect(await heldOf(rival)).toEqual(NAMES);
        expect([Object.keys(tokens), token]).toEqual([NAMES, tokens.a]);
        for (const name of NAMES) {
          const member = locks.getLock(name);
          expect(await member.withLock((hold) => [hold.token, member.getHoldCount()])).toEqual([
            tokens[name],
            2,
          ]);
        }
      });
    expect(await heldOf(rival)).toEqual([]);
  });

  for (const busy of ['a', 'b', 'd']) {
    it(`keeps nothing when "${busy}" is busy and it tries, times out or is aborted`, async ({
      locks,
      rival,
      queued,
    }) => {
      await using _blocker = await rival.getLock(busy).acquire();
      const multi = locks.getMultiLock(NAMES);
      expect(await multi.tryAcquire()).toBeNull();
      expect(await heldOf(locks)).toEqual([busy]);

      const timeout = await failureOf(multi.acquire({ waitMs: 30 }));
      expect(timeout).toBeInstanceOf(LockTimeoutError);
      expect([timeout.lockName, await heldOf(locks)]).toEqual([busy, [busy]]);

      const controller = new AbortController();
      const waiter = await queued(() => multi.acquire({ signal: controller.signal }));
      controller.abort('enough');
      expect([await failureOf(waiter.result), await heldOf(locks)]).toEqual(['enough', [busy]]);
    });
  }

  it('does not deadlock or overlap when callers name the members in different orders', async ({
    clients,
  }) => {
    const rooms = Object.fromEntries(NAMES.map((name) => [name, createRoom()]));
    const orders = ['ab', 'ba', 'dcba', 'cad'].map((order) => order.split(''));
    await Promise.all(
      clients(4).map(async (locks, i) => {
        for (let round = 0; round < 6; round++)
          await locks
            .getMultiLock(orders[i])
            .withLock(() => Promise.all(orders[i].map((name) => rooms[name].visit())));
      }),
    );
    expect(NAMES.map((name) => [rooms[name].peak, rooms[name].count])).toEqual([
      [1, 24],
      [1, 18],
      [1, 12],
      [1, 12],
    ]);
  });

  it('lets exactly one of ten tries win', async ({ locks, rival }) => {
    const tries = await times(10, (i) =>
      [locks, rival][i % 2].getMultiLock(NAMES).tryAcquire({ leaseMs: 30_000 }),
    );
    const winners = tries.filter(Boolean);
    expect(winners).toHaveLength(1);
    await winners[0].release();
  });

  it('re-enters the members that the caller holds, and leaves them held', ({ locks }) =>
    locks.getLock('b').withLock(async (outer) => {
      const multi = locks.getMultiLock(NAMES);
      expect(multi.isHeldByCurrentOwner()).toBe(false);
      expect(await multi.withLock(({ tokens }) => [tokens.b, multi.getHoldCount()])).toEqual([
        outer.token,
        1,
      ]);
      expect(await heldOf(locks)).toEqual(['b']);
    }));

  it('aborts its one signal when any member is lost, and still releases the others', async ({
    locks,
    rival,
  }) => {
    const error = await failureOf(
      locks.getMultiLock(NAMES).withLock(async ({ signal }) => {
        await rival.getLock('c').forceUnlock();
        await aborted(signal);
      }),
    );
    expect(error).toBeInstanceOf(LockLostError);
    expect([error.lockName, await heldOf(locks)]).toEqual(['c', []]);
  });

  it("aborts a re-entry's signal for a loss that shows only as it leaves", async ({ locks }) => {
    const onAbort = jest.fn();
    const outer = await locks.getMultiLock(NAMES).acquire({ leaseMs: 1000 });
    const inner = outer.run(({ signal }) => {
      signal.addEventListener('abort', onAbort);
      blockEventLoop(1000);
    });
    await expect(inner).rejects.toThrow(LockLostError);
    expect(onAbort).toHaveBeenCalledTimes(1);
    await expect(outer.release()).rejects.toThrow(LockLostError);
  });

  it('starts over when it loses a member while it waits for another', async ({ locks, rival, queued }) => {
    const blocker = await rival.getLock('b').acquire();
    const waiter = await queued(() => locks.getMultiLock(['a', 'b']).acquire());
    const lost = once(locks, 'lost');
    await rival.getLock('a').forceUnlock();
    const [{ token }] = await lost;
    await blocker.release();
    await using hold = await waiter.result;
    expect(hold.tokens.a).toBeGreaterThan(token);
    expect([hold.signal.aborted, await heldOf(rival)]).toEqual([false, ['a', 'b']]);
  });

  it('takes each member in its own mode, the strongest if it is named twice', async ({
    locks,
    rival,
    isBusy,
  }) => {
    const read = (client, name) => client.getReadWriteLock(name).readLock;
    await using _hold = await locks.getMultiLock([read(locks, 'a'), read(locks, 'b'), 'b']).acquire();
    expect([await isBusy(read(rival, 'a')), await isBusy(read(rival, 'b'))]).toEqual([false, true]);
  });

  it('keeps nothing when a member would be an upgrade', ({ locks }) =>
    locks.getReadWriteLock('c').readLock.withLock(async () => {
      await expect(locks.getMultiLock(NAMES).acquire()).rejects.toThrow(LockUsageError);
      expect(await heldOf(locks)).toEqual(['c']);
    }));

  it('extends every member', async ({ locks }) => {
    await using hold = await locks.getMultiLock(NAMES).acquire({ leaseMs: 20_000 });
    await hold.extend(90_000);
    for (const name of NAMES) expect(await locks.getLock(name).remainingLeaseMs()).toBeGreaterThan(60_000);
  });

  it('takes 1,000 members', async ({ locks, rival, isBusy }) => {
    await using hold = await locks.getMultiLock(range(1000).map((i) => `{tag${i % 8}}${i}`)).acquire();
    expect(Object.keys(hold.tokens)).toHaveLength(1000);
    expect(await isBusy(rival.getLock('{tag7}999'))).toBe(true);
  });

  slow('a fixed lease runs from the moment when all members are held', async ({ locks, rival, queued }) => {
    const blocker = await rival.getLock('b').acquire();
    const waiter = await queued(() => locks.getMultiLock(['a', 'b']).acquire({ leaseMs: 2500 }));
    await sleep(3000);
    await blocker.release();
    await using hold = await waiter.result;
    expect([hold.signal.aborted, await heldOf(locks)]).toEqual([false, ['a', 'b']]);
  });

  slow(
    'steps back for an owner who holds a later member and wants an earlier one',
    async ({ locks, rival, queued, warnings }) => {
      const [holding, proceed] = [gate(), gate()];
      const entered = [];
      const nested = track(
        rival.getLock('b').withLock(async () => {
          holding.open();
          await proceed.opened;
          await rival.getLock('a').withLock(() => entered.push('nested'));
        }),
      );
      await holding.opened;
      const multi = await queued(() => locks.getMultiLock(['a', 'b']).withLock(() => entered.push('multi')));
      proceed.open();
      await Promise.all([nested.result, multi.result]);
      expect(entered).toEqual(['nested', 'multi']);
      // The other owner may have seen the cycle while it stood.
      expect(warnings.splice(0).filter(({ code }) => code !== 'DEADLOCK')).toEqual([]);
    },
  );

  it('answers queries for all its members together', async ({ locks }) => {
    const multi = locks.getMultiLock(NAMES);
    await using _hold = await locks.getMultiLock(['b', 'd']).acquire();
    expect(await multi.isLocked()).toBe(true);
    expect((await multi.inspect()).holders.map(({ name }) => name)).toEqual(['b', 'd']);
  });
}
