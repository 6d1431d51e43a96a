import { until } from '../../support';
import { collect, failureOf, times, track } from '../tools';

/** Starts a wait, and returns once the store knows of it. */
async function waitingOn(latch, options?) {
  const waiter = track(latch.wait(options));
  await until(async () => (await latch.inspect()).waitingClients > 0);
  return waiter;
}

export function latch({ it, ordered }) {
  if (!ordered) {
    return it('is refused, with the reason', async ({ locks }) => {
      expect(() => locks.getCountDownLatch('a')).toThrow(/cannot be a latch on a quorum, whose servers/);
    });
  }

  it('is at zero until it is set, and is set by one of many', async ({ locks, rival }) => {
    const [one, other] = [locks, rival].map((client) => client.getCountDownLatch('a'));
    await one.countDown();
    await one.wait({ waitMs: 0 });
    expect([await one.trySetCount(0), await one.getCount()]).toEqual([true, 0]);
    const answers = await times(10, (i) => (i % 2 ? one : other).trySetCount(3));
    expect(answers.filter(Boolean)).toHaveLength(1);
    expect([await one.trySetCount(0), await other.getCount()]).toEqual([false, 3]);
    await times(5, () => other.countDown());
    expect(await one.getCount()).toBe(0);
  });

  it('lets all waiters go on at zero, and none before', async ({ locks, rival }) => {
    const [waited, counted] = [locks, rival].map((client) => client.getCountDownLatch('a'));
    await counted.trySetCount(200);
    const waiters = await times(100, () => waitingOn(waited));
    await times(199, () => counted.countDown());
    expect([await waited.getCount(), waiters.every(({ pending }) => pending)]).toEqual([1, true]);
    await counted.countDown();
    await Promise.all(waiters.map(({ result }) => result));
  });

  it('wakes by message, also when a new count follows at once', async ({ locks, rival }) => {
    const [waited, counted] = [locks, rival].map((client) => client.getCountDownLatch('a'));
    await counted.trySetCount(1);
    // On heartbeats alone, these rounds would take longer than a test may.
    for (let round = 0; round < 30; round++) {
      const waiter = await waitingOn(waited);
      await counted.countDown();
      expect(await counted.trySetCount(1)).toBe(true);
      await waiter.result;
    }
    await counted.countDown();
  });

  it("ends a wait at waitMs, at the client's default, by signal and on close", async ({ clients }) => {
    const [locks] = clients(1, { waitMs: 20 });
    const latch = locks.getCountDownLatch('a');
    await latch.trySetCount(2);
    expect(await failureOf(latch.wait())).toMatchObject({
      code: 'LOCK_TIMEOUT',
      message: 'Latch "a" did not reach zero within 20 ms: its count was last seen at 2.',
    });
    expect(await failureOf(latch.wait({ waitMs: 0 }))).toMatchObject({ code: 'LOCK_TIMEOUT', waitMs: 0 });
    const controller = new AbortController();
    const aborted = await waitingOn(latch, { waitMs: Infinity, signal: controller.signal });
    controller.abort('enough');
    await expect(aborted.result).rejects.toBe('enough');

    const closed = await waitingOn(latch, { waitMs: Infinity });
    await locks.close();
    await expect(closed.result).rejects.toMatchObject({ code: 'LOCK_CLOSED' });
    await expect(latch.wait()).rejects.toMatchObject({ code: 'LOCK_CLOSED' });
    await clients(1)[0].getCountDownLatch('a').delete();
  });

  it('is listed, and its deletion rejects the waiters', async ({ locks, rival }) => {
    const latch = rival.getCountDownLatch('a');
    await latch.trySetCount(2);
    const waiter = await waitingOn(locks.getCountDownLatch('a'));
    expect(await collect(locks.list())).toEqual([
      {
        name: 'a',
        holders: [],
        waiters: [],
        latch: { count: 2, ageMs: expect.any(Number), waitingClients: 1 },
      },
    ]);
    expect([await latch.delete(), await latch.delete()]).toEqual([true, false]);
    await expect(waiter.result).rejects.toMatchObject({ code: 'LOCK_LOST', reason: 'forced' });
  });

  it('cannot share a name with a lock', async ({ locks }) => {
    const refusal = {
      code: 'LOCK_USAGE',
      message: expect.stringContaining('a latch and a lock cannot share'),
    };
    const [latch, lock] = [locks.getCountDownLatch('a'), locks.getLock('a')];
    await lock.withLock(async () => {
      await expect(latch.trySetCount(1)).rejects.toMatchObject(refusal);
      for (const method of ['countDown', 'getCount', 'wait', 'delete'])
        await expect(latch[method]()).rejects.toMatchObject(refusal);
    });
    await latch.trySetCount(1);
    for (const method of ['acquire', 'forceUnlock', 'inspect'])
      await expect(lock[method]()).rejects.toMatchObject(refusal);
    expect(await latch.getCount()).toBe(1);
    await latch.countDown();
    expect(await lock.withLock(() => 'entered')).toBe('entered');
  });

  it('refuses bad arguments', async ({ locks }) => {
    const latch = locks.getCountDownLatch('a');
    expect(() => locks.getCountDownLatch('a', 3)).toThrow(/does not take: 3/);
    await expect(latch.trySetCount(-1)).rejects.toThrow(/count must be a whole number/);
    await expect(latch.countDown(2)).rejects.toThrow(/does not take: 2/);
    await expect(latch.wait(5000)).rejects.toThrow(/any of waitMs, signal/);
  });
}
