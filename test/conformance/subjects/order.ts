import { LockTimeoutError, LockUsageError } from 'redis-baton';
import { createRoom, gate, nothing, range, resultsOf, sleep, times } from '../tools';

export function order({ it, slow, ordered, onRedis }) {
  it('starves nobody while one client keeps asking', async ({ locks, rival }) => {
    const room = createRoom();
    let served = false;
    const busy = gate();
    const greedy = times(8, async () => {
      while (!served) await locks.getLock('a').withLock(() => (busy.open(), room.visit()));
    });
    await busy.opened;
    await rival
      .getLock('a')
      .withLock(() => room.visit(), { waitMs: 20_000 })
      .finally(() => (served = true));
    await greedy;
    expect(room.peak).toBe(1);
  });

  if (!ordered) {
    it('refuses a fair lock, and points to getLock', ({ locks }) => {
      expect(() => locks.getFairLock('a')).toThrow(LockUsageError);
      expect(() => locks.getFairLock('a')).toThrow(/quorum.*getLock/);
    });
    return;
  }

  it('serves a fair lock in order of arrival, across clients', async ({ clients, queued }) => {
    const all = clients(3);
    const hold = await all[0].getFairLock('a').acquire();
    const [entered, waiters] = [[], []];
    for (const i of range(30))
      waiters.push(
        await queued(() => all[(i * i + (i >> 2)) % 3].getFairLock('a').withLock(() => entered.push(i))),
      );
    await hold.release();
    await resultsOf(waiters);
    expect(entered).toEqual(range(30));
  });

  it('serves 500 calls of one tick in the order in which they were made', async ({ locks }) => {
    const entered = [];
    await times(500, (i) => locks.getFairLock('a').withLock(() => entered.push(i)));
    expect(entered).toEqual(range(500));
  });

  for (const get of ['getFairLock', 'getLock']) {
    it(`${get}: a try made with the release does not jump the queue`, async ({ locks, rival, queued }) => {
      const hold = await locks[get]('a').acquire();
      const waiter = await queued(() => rival[get]('a').acquire());
      const [, tried] = await Promise.all([hold.release(), locks[get]('a').tryAcquire()]);
      expect(tried).toBeNull();
      await (await waiter.result).release();
    });

    it(`${get}: a holder that asks again goes behind those who wait`, async ({ locks, rival, queued }) => {
      const entered = [];
      const hold = await locks[get]('a').acquire();
      const waiter = await queued(() => rival[get]('a').withLock(() => entered.push('waiter')));
      await Promise.all([
        hold.release(),
        locks[get]('a').withLock(() => entered.push('again')),
        waiter.result,
      ]);
      expect(entered).toEqual(['waiter', 'again']);
    });
  }

  it('keeps the order when the first, a middle and the last waiter give up', async ({
    locks,
    rival,
    queued,
  }) => {
    const hold = await locks.getFairLock('a').acquire();
    const controller = new AbortController();
    const [entered, waiters] = [[], []];
    for (const i of range(7)) {
      const signal = i % 3 === 0 ? controller.signal : undefined;
      waiters.push(
        await queued(() =>
          [locks, rival][i % 2].getFairLock('a').withLock(() => entered.push(i), { signal }),
        ),
      );
    }
    controller.abort();
    await hold.release();
    for (const { result } of waiters) await result.catch(nothing);
    expect(entered).toEqual([1, 2, 4, 5]);
  });

  it('lets getLock and getFairLock exclude each other on one name', async ({ locks, rival }) => {
    const room = createRoom();
    await times(24, (i) =>
      [locks, rival][i % 2][i % 3 ? 'getLock' : 'getFairLock']('a').withLock(() => room.visit()),
    );
    expect(room).toMatchObject({ peak: 1, count: 24 });
  });

  slow('a live waiter keeps its place for longer than a silent one would', async ({ clients, queued }) => {
    const all = clients(3, { watchdogMs: 4000 });
    const hold = await all[0].getFairLock('a').acquire();
    const [entered, waiters] = [[], []];
    const join = async (i, client) =>
      waiters.push(await queued(() => client.getFairLock('a').withLock(() => entered.push(i))));
    for (const i of range(4)) await join(i, all[1 + (i % 2)]);
    await expect(all[0].getFairLock('a').acquire({ waitMs: 5500 })).rejects.toThrow(LockTimeoutError);
    await join(4, all[0]);
    await hold.release();
    await resultsOf(waiters);
    expect(entered).toEqual(range(5));
  });

  // The relay

  /** Queues one local caller, then a fair one of another client, then more local ones. Gives the order of entry. */
  async function entries({ locks, rival, queued }, { behind, body = nothing, options }) {
    const entered = [];
    const local = () => locks.getLock('a').withLock(() => (entered.push('local'), body()), options);
    const hold = await rival.getFairLock('a').acquire();
    const waiters = [
      await queued(local),
      await queued(() => rival.getFairLock('a').withLock(() => entered.push('rival'))),
    ];
    for (let i = 0; i < behind; i++) waiters.push(await queued(local));
    await hold.release();
    await resultsOf(waiters);
    expect(entered).toHaveLength(behind + 2);
    return entered;
  }

  if (onRedis) {
    it('lets getLock serve its own waiting callers first, for at most 16 turns', async (world) => {
      // A stall of 50 ms ends a relay, so one round may have none.
      let turns = 1;
      for (let round = 0; round < 10 && turns === 1; round++)
        turns = (await entries(world, { behind: 24 })).indexOf('rival');
      expect(turns).toBeGreaterThan(1);
      expect(turns).toBeLessThanOrEqual(16);
    });
  }

  it('ends a relay after 50 ms', async (world) => {
    expect((await entries(world, { behind: 3, body: () => sleep(30) })).indexOf('rival')).toBeLessThanOrEqual(
      2,
    );
  });

  it('does not relay to callers with a fixed lease', async (world) => {
    expect((await entries(world, { behind: 3, options: { leaseMs: 30_000 } })).indexOf('rival')).toBe(1);
  });

  it('does not relay to a caller that came after the grant', async ({ locks, rival, queued }) => {
    const entered = [];
    const blocker = await rival.getLock('a').acquire();
    const first = await queued(() => locks.getLock('a').acquire());
    const second = await queued(() => rival.getLock('a').withLock(() => entered.push('rival')));
    await blocker.release();
    const hold = await first.result;
    const third = await queued(() => locks.getLock('a').withLock(() => entered.push('newcomer')));
    await Promise.all([hold.release(), second.result, third.result]);
    expect(entered).toEqual(['rival', 'newcomer']);
  });
}
