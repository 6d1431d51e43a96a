import { until } from '../../support';
import { aborted, gate } from '../tools';

export function forcing({ it }) {
  it('evicts that hold, and spares the next when it is repeated', async ({ locks, rival, queued }) => {
    const first = await locks.getLock('a').acquire();
    const waiter = await queued(() => rival.getLock('a').acquire());
    const force = () => rival.getLock('a').forceUnlock({ token: first.token });
    expect(await force()).toBe(true);
    await using next = await waiter.result;
    expect([await force(), next.signal.aborted]).toEqual([false, false]);
    expect(await aborted(first.signal)).toMatchObject({ code: 'LOCK_LOST' });
  });

  it('evicts one reader of several, and only from the side that is asked', async ({ locks, rival }) => {
    const { readLock, writeLock } = locks.getReadWriteLock('a');
    const readers = await Promise.all([1, 2, 3].map(() => readLock.acquire()));
    const [{ token, signal }] = readers.splice(1, 1);
    expect(await writeLock.forceUnlock({ token })).toBe(false);
    expect(await rival.getReadWriteLock('a').readLock.forceUnlock({ token })).toBe(true);
    await aborted(signal);
    await until(async () => (await readLock.inspect()).holders.length === 2);
    for (const { release } of readers) await release();
  });

  it('tells the turns of a relay apart', async ({ locks, rival, queued }) => {
    const blocker = await rival.getLock('a').acquire();
    const entered = gate();
    const first = await queued(() => locks.getLock('a').withLock(({ token }) => token));
    const second = await queued(() =>
      locks.getLock('a').withLock((hold) => (entered.open(hold.token), aborted(hold.signal))),
    );
    await blocker.release();
    const token = await entered.opened;
    expect(await rival.getLock('a').forceUnlock({ token: await first.result })).toBe(false);
    expect(second.pending).toBe(true);
    expect(await rival.getLock('a').forceUnlock({ token })).toBe(true);
    await expect(second.result).rejects.toMatchObject({ code: 'LOCK_LOST' });
  });
}
