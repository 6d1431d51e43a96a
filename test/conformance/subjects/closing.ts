import { LockClosedError, LockLostError } from 'redis-baton';
import { connect, until } from '../../support';
import {
  aborted,
  collect,
  failureOf,
  gate,
  nothing,
  sleep,
  strictest,
  times,
  track,
  WATCHDOG_MS,
} from '../tools';

export function closing({ it, slow, ordered, onRedis }) {
  const get = strictest(ordered);

  it('refuses every later call, and may be repeated', async ({ locks }) => {
    const lock = get(locks, 'a');
    await Promise.all([locks.close(), locks.close()]);
    await locks.close();
    const calls = [
      lock.withLock(nothing),
      lock.tryAcquire(),
      locks.runAsOwner(() => lock.lock()),
      lock.isLocked(),
      lock.inspect(),
      lock.forceUnlock(),
      locks.once('a', nothing, { keepMs: 0 }),
      collect(locks.list()),
    ];
    for (const error of await Promise.all(calls.map(failureOf)))
      expect(error).toBeInstanceOf(LockClosedError);
  });

  it('rejects waiters at once, and lets a running body finish and re-enter', async ({ locks, queued }) => {
    const lock = get(locks, 'a');
    const [entered, finish] = [gate(), gate()];
    const running = lock.withLock(async ({ signal }) => {
      entered.open();
      await finish.opened;
      await expect(get(locks, 'b').acquire()).rejects.toThrow(LockClosedError);
      return lock.withLock(() => signal.aborted);
    });
    await entered.opened;
    const waiter = await queued(() => lock.withLock(nothing));
    const closed = track(locks.close({ drainMs: 600_000 }));
    await expect(waiter.result).rejects.toThrow(LockClosedError);
    expect(closed.pending).toBe(true);
    finish.open();
    expect(await running).toBe(false);
    await closed.result;
  });

  it('leaves nothing of calls that were still on their way', async ({ locks }) => {
    await get(locks, 'a').isLocked();
    const calls = times(10, (i) =>
      get(locks, `n${i % 5}`)
        .withLock(nothing)
        .catch((error) => error),
    );
    await locks.close();
    expect(await calls).toEqual(Array(10).fill(expect.any(LockClosedError)));
  });

  it('aborts the bodies and handles that outlast drainMs', async ({ locks }) => {
    const hold = await get(locks, 'a').acquire();
    const entered = gate();
    const running = failureOf(get(locks, 'b').withLock(({ signal }) => (entered.open(), aborted(signal))));
    await entered.opened;
    const start = performance.now();
    await locks.close({ drainMs: 50 });
    expect(performance.now() - start).toBeGreaterThan(40);
    expect(await running).toMatchObject({ code: 'LOCK_LOST', reason: 'closed' });
    expect(hold.signal.reason).toMatchObject({ reason: 'closed' });
    await expect(hold.release()).rejects.toThrow(LockLostError);
  });

  it('can be awaited from inside a body', async ({ locks }) => {
    await expect(get(locks, 'a').withLock(() => locks.close({ drainMs: 10 }))).rejects.toThrow(LockLostError);
  });

  slow('keeps renewing while it drains', async ({ clients }) => {
    const [locks] = clients(1, { watchdogMs: WATCHDOG_MS });
    const hold = await get(locks, 'a').acquire();
    const closed = locks.close({ drainMs: 600_000 });
    await sleep(WATCHDOG_MS * 1.3);
    expect(hold.signal.aborted).toBe(false);
    await hold.release();
    await closed;
  });

  if (!onRedis) return;

  it('aborts a holder before another client enters, which need not wait for the lease', async ({
    locks,
    rival,
    queued,
  }) => {
    const { signal } = await get(locks, 'a').acquire({ leaseMs: 600_000 });
    const own = await queued(() => get(locks, 'a').withLock(nothing));
    const other = await queued(() => get(rival, 'a').withLock(() => signal.aborted));
    await locks.close({ drainMs: 0 });
    expect(await other.result).toBe(true);
    await expect(own.result).rejects.toThrow(LockClosedError);
  });

  it("leaves the user's connection, and other clients on it, working", async ({ locks, rival, redis }) => {
    await redis.ping();
    await get(locks, 'a').withLock(nothing);
    await get(rival, 'b').withLock(() => locks.close());
    expect(await redis.ping()).toBe('PONG');
  });

  if (ordered) return;

  it("leaves nothing on a quorum's slowest server", async ({ clients, deployment }) => {
    const route = await deployment.proxied();
    const connection = connect(route.description);
    const [locks] = clients(1, connection.options);
    // Time for all three to connect.
    await get(locks, 'a').withLock(() => sleep(100));
    route.proxies[2].setLatency(50);
    await get(locks, 'b').withLock(nothing);
    await locks.close();
    connection.close();
    // What was on its way must have arrived before the leak check looks.
    await until(() => route.proxies[2].tunnels.size === 0);
  });
}
