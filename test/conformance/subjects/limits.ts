import { LockTimeoutError } from 'redis-baton';
import { until } from '../../support';
import { aborted, blockEventLoop, exclusiveKinds, failureOf, gate, nothing, sleep, track } from '../tools';

const OVER_LIMIT = { code: 'LOCK_LOST', reason: 'limit' };

export function limits({ it, ordered }) {
  for (const [kind, get] of exclusiveKinds(ordered)) {
    it(`${kind}: at maxHoldMs the signal aborts, and then the lock goes`, async ({ locks, rival }) => {
      const [entered, hung] = [gate(), gate()];
      const holder = track(
        get(locks).withLock(({ signal }) => (entered.open(signal), hung.opened), { maxHoldMs: 100 }),
      );
      const signal = await entered.opened;
      expect(await get(rival).withLock(() => signal.reason)).toMatchObject(OVER_LIMIT);
      hung.open();
      await expect(holder.result).rejects.toMatchObject(OVER_LIMIT);
    });

    it(`${kind}: a label names the call as holder, as waiter and in a timeout`, async ({
      locks,
      rival,
      queued,
    }) => {
      const hold = await get(locks).acquire({ label: 'order 1234' });
      const waiter = await queued(() => get(rival).withLock(nothing, { label: 'refund 7' }));
      const { holders, waiters } = await get(locks).inspect();
      expect([holders[0].label, waiters[0].label]).toEqual(['order 1234', 'refund 7']);
      expect((await failureOf(get(locks).acquire({ waitMs: 0 }))).message).toContain('order 1234');
      await hold.run(() => get(locks).withLock(({ extend }) => extend(1000)));
      await hold.release();
      await waiter.result;
    });
  }

  it('shows the label of a caller that was served under the lease before it', async ({
    locks,
    rival,
    queued,
  }) => {
    const lock = locks.getLock('a');
    const shown = () => until(async () => (await lock.inspect()).holders[0]?.label === 'second');
    const blocker = await rival.getLock('a').acquire();
    const first = await queued(() => lock.withLock(nothing, { label: 'first' }));
    const second = await queued(() => lock.withLock(shown, { label: 'second' }));
    await Promise.all([blocker.release(), first.result]);
    expect(await second.result).toBe(true);
  });

  it("takes a client's defaults, which Infinity lifts and a try does not use", async ({ clients }) => {
    const [locks] = clients(1, { waitMs: 30, maxHoldMs: 60 });
    const lock = locks.getLock('a');
    const forgotten = await lock.acquire();
    expect(await aborted(forgotten.signal)).toMatchObject(OVER_LIMIT);
    await expect(locks.once('job', ({ signal }) => aborted(signal), { keepMs: 0 })).rejects.toMatchObject(
      OVER_LIMIT,
    );

    const hold = await lock.acquire({ waitMs: Infinity, maxHoldMs: Infinity });
    expect(await lock.tryAcquire()).toBeNull();
    const patient = track(lock.withLock(nothing, { waitMs: Infinity, maxHoldMs: 10_000 }));
    expect(await failureOf(lock.acquire())).toMatchObject({ constructor: LockTimeoutError, waitMs: 30 });
    await sleep(100);
    expect([hold.signal.aborted, patient.pending]).toEqual([false, true]);
    await Promise.all([hold.release(), patient.result]);
  });

  it('counts maxHoldMs for each hold, and for a multi-lock from when it has all members', async ({
    locks,
    rival,
    queued,
  }) => {
    const blocker = await rival.getLock('b').acquire();
    const lost = jest.fn();
    locks.on('lost', lost);
    const multi = await queued(() => locks.getMultiLock(['a', 'b']).withLock(nothing, { maxHoldMs: 300 }));
    const next = await queued(() => locks.getLock('b').withLock(() => sleep(350)));
    await sleep(350);
    await Promise.all([blocker.release(), multi.result, next.result]);
    expect(lost).not.toHaveBeenCalled();
  });

  it('shows a blocked body that its limit has passed', async ({ locks }) => {
    const body = ({ signal }) => (blockEventLoop(60), signal.throwIfAborted());
    await expect(locks.getLock('a').withLock(body, { maxHoldMs: 50 })).rejects.toMatchObject(OVER_LIMIT);
  });
}
