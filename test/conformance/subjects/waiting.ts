import { getEventListeners } from 'node:events';
import { LockTimeoutError } from 'redis-baton';
import { connect, until } from '../../support';
import { exclusiveKinds, failureOf, nextTurn, nothing, range, sleep, strictest, times } from '../tools';

export function waiting({ it, slow, ordered, onRedis }) {
  const get = strictest(ordered);

  for (const [kind, getKind] of exclusiveKinds(ordered)) {
    it(`${kind}: a wait ends after waitMs, in each style's own way`, async ({ locks, rival }) => {
      const hold = await getKind(rival).acquire();
      const lock = getKind(locks);
      await lock.isLocked();
      const options = { waitMs: 60 };
      const timed = async (call) => {
        const start = performance.now();
        const outcome = await call().catch((error) => error);
        // Node's timers count whole milliseconds from the start of the tick.
        expect(performance.now() - start).toBeGreaterThan(50);
        return outcome;
      };
      const timeout = expect.any(LockTimeoutError);
      expect(
        await Promise.all([
          timed(() => lock.withLock(nothing, options)),
          timed(() => lock.acquire(options)),
          timed(() => locks.runAsOwner(() => lock.lock(options))),
          timed(() => lock.tryWithLock(nothing, options)),
          timed(() => lock.tryAcquire(options)),
          timed(() => locks.runAsOwner(() => lock.tryLock(options))),
        ]),
      ).toEqual([timeout, timeout, timeout, { acquired: false }, null, false]);
      await hold.release();
    });
  }

  it('lets a timed try in when the lock comes free', async ({ locks, rival, queued }) => {
    const hold = await get(rival, 'a').acquire();
    const waiter = await queued(() => get(locks, 'a').tryWithLock(() => 1, { waitMs: 30_000 }));
    await hold.release();
    expect(await waiter.result).toEqual({ acquired: true, value: 1 });
  });

  it('takes a free lock however short the wait, even on a new connection', async ({ locks, rival }) => {
    expect(await get(locks, 'a').withLock(() => 1, { waitMs: 0 })).toBe(1);
    expect(await get(rival, 'a').withLock(() => 2, { waitMs: 1 })).toBe(2);
  });

  it('names the holder and the queue length in a timeout', async ({ clients, queued }) => {
    const [holder, first, second] = clients(3, { label: 'checkout' });
    const hold = await get(holder, 'a').acquire();
    const waiter = await queued(() => get(first, 'a').withLock(nothing));
    for (const waitMs of [0, 100]) {
      const error = await failureOf(get(second, 'a').withLock(nothing, { waitMs }));
      expect(error).toMatchObject({
        code: 'LOCK_TIMEOUT',
        lockName: 'a',
        waitMs,
        holder: { pid: process.pid, label: 'checkout' },
      });
      expect(error.message).toMatch(new RegExp(`"a".*pid ${process.pid}.*checkout`));
      if (ordered)
        expect([error.queueLength, error.message]).toEqual([1, expect.stringContaining('1 waiting')]);
    }
    await hold.release();
    await waiter.result;
  });

  it("rejects with the signal's reason, and takes no lock for a signal that has aborted", async ({
    locks,
    rival,
    queued,
  }) => {
    const [controller, reason, body] = [new AbortController(), new Error('client left'), jest.fn()];
    const options = { signal: controller.signal };
    const lock = get(locks, 'a');
    const hold = await get(rival, 'a').acquire();
    const waiters = [
      await queued(() => lock.withLock(body, options)),
      await queued(() => lock.tryAcquire({ ...options, waitMs: 30_000 })),
    ];
    controller.abort(reason);
    for (const { result } of waiters) expect(await failureOf(result)).toBe(reason);
    await hold.release();
    expect(await failureOf(lock.tryWithLock(body, options))).toBe(reason);
    expect(await lock.withLock(() => failureOf(lock.withLock(body, options)))).toBe(reason);
    expect(body).not.toHaveBeenCalled();
  });

  it('ignores the signal once the lock is held', async ({ locks, rival, isBusy }) => {
    const controller = new AbortController();
    const body = async ({ signal }) => {
      controller.abort();
      return [await isBusy(get(rival, 'a')), signal.aborted];
    };
    expect(await get(locks, 'a').withLock(body, { signal: controller.signal })).toEqual([true, false]);
  });

  it('does not pile listeners on a shared signal', async ({ locks }) => {
    const { signal } = new AbortController();
    await times(30, () => get(locks, 'a').withLock(nothing, { signal }));
    expect(getEventListeners(signal, 'abort').length).toBeLessThanOrEqual(1);
  });

  it('still wakes the other local waiters when the first times out', async ({ locks, rival, queued }) => {
    const hold = await get(rival, 'a').acquire();
    const impatient = await queued(() => get(locks, 'a').acquire({ waitMs: 150 }));
    const others = times(3, (i) => get(locks, 'a').withLock(() => i));
    await expect(impatient.result).rejects.toThrow(LockTimeoutError);
    await hold.release();
    expect(await others).toEqual([0, 1, 2]);
  });

  it('leaves nothing of a churn of timed-out tries', async ({ locks, rival, isBusy }) => {
    const hold = await get(rival, 'a').acquire();
    for (let round = 0; round < 4; round++)
      expect(await times(25, (i) => get(locks, 'a').tryAcquire({ waitMs: 1 + (i % 5) }))).toEqual(
        Array(25).fill(null),
      );
    await until(async () => (await get(locks, 'a').inspect()).waiters.length === 0, { timeoutMs: 2000 });
    await hold.release();
    expect(await isBusy(get(rival, 'a'))).toBe(false);
  });

  const MOMENTS = [
    ...range(12).map((count) => async () => {
      for (let i = 0; i < count; i++) await Promise.resolve();
    }),
    ...range(12).map((count) => async () => {
      for (let i = 0; i <= count; i++) await nextTurn();
    }),
    ...[1, 2, 3, 5].map((ms) => () => sleep(ms)),
  ];

  /** An abort may come too late, but then the caller has the lock and knows it. */
  async function abortAfter(moment, lock) {
    const controller = new AbortController();
    const outcome = lock.withLock(() => 'ran', { signal: controller.signal }).catch((reason) => reason);
    await moment();
    controller.abort('aborted');
    expect(['ran', 'aborted']).toContain(await outcome);
  }

  // A hold left behind would last 30 s.
  const expectServed = async (lock) =>
    expect(await lock.withLock(() => 'served', { waitMs: 10_000 })).toBe('served');

  it('leaves nothing when aborted at any moment of taking a free lock, or of re-entering', async ({
    locks,
    rival,
  }) => {
    const lock = get(locks, 'a');
    for (const moment of MOMENTS) {
      await abortAfter(moment, lock);
      await lock.withLock(async () => {
        await abortAfter(moment, lock);
        expect(lock.getHoldCount()).toBe(1);
      });
      await expectServed(get(rival, 'a'));
    }
  });

  it('leaves nothing when aborted at any moment of connecting', async ({ clients }) => {
    for (const moment of MOMENTS.filter((_, i) => i % 4 === 3)) {
      const [locks, rival] = clients(2);
      await abortAfter(moment, get(locks, 'a'));
      await expectServed(get(rival, 'a'));
    }
  });

  it('serves the next waiter when aborted at any moment of queueing or of the hand-over', async ({
    locks,
    rival,
    queued,
  }) => {
    for (const moment of MOMENTS) {
      const hold = await get(rival, 'a').acquire();
      await abortAfter(moment, get(locks, 'a'));
      let next;
      const handOver = async () => {
        next = await queued(() => expectServed(get(rival, 'a')));
        void hold.release();
        await moment();
      };
      await abortAfter(handOver, get(locks, 'a'));
      await next.result;
    }
  });

  it('leaves nothing when a timeout meets the hand-over', async ({ locks, rival }) => {
    for (const waitMs of range(12)) {
      const hold = await get(rival, 'a').acquire();
      await Promise.all([get(locks, 'a').tryWithLock(nothing, { waitMs }), sleep(5).then(hold.release)]);
      await expectServed(get(rival, 'a'));
    }
  });

  it('hands over by message, not by heartbeat', async ({ locks, rival, queued }) => {
    // At one heartbeat each, these would take 40 s.
    const signal = AbortSignal.timeout(15_000);
    let hold = await get(locks, 'a').acquire();
    for (const i of range(20)) {
      const waiter = await queued(() => get([rival, locks][i % 2], 'a').acquire({ signal }));
      await hold.release();
      hold = await waiter.result;
    }
    await hold.release();
    expect(signal.aborted).toBe(false);
  });

  if (!onRedis) return;

  slow(
    'a client sends only its heartbeat, however many callers wait',
    async ({ clients, rival, deployment }) => {
      const route = await deployment.proxied();
      const connection = connect(route.description);
      const [locks] = clients(1, connection.options);
      let waiting = 0;
      locks.on('waiting', () => waiting++);
      const hold = await get(rival, 'a').acquire({ leaseMs: 60_000 });
      const waiters = times(40, () => get(locks, 'a').withLock(nothing));
      await until(() => waiting === 40);
      await sleep(500);

      const start = performance.now();
      let requests = 0;
      for (const proxy of ordered ? route.proxies : route.proxies.slice(0, 1))
        proxy.on('request', (text) => (requests += text.match(/\nevalsha\r/gi)?.length ?? 0));
      await until(() => requests >= 2);
      await sleep(500);
      expect(requests).toBeLessThanOrEqual(2 + (performance.now() - start) / 2000);
      await hold.release();
      await waiters;
      connection.close();
    },
  );

  if (!ordered) return;

  it('wakes one client with a release', async ({ locks, clients, queued, deployment, redis, prefix }) => {
    const hold = await get(locks, 'a').acquire();
    const waiters = [];
    for (const client of clients(4)) waiters.push(await queued(() => get(client, 'a').acquire()));
    const [{ admin }] = await deployment.primaries();
    const listener = admin.duplicate();
    const channels = [];
    await listener.on('pmessage', (_, channel) => channels.push(channel)).psubscribe(`${prefix}*`);
    await hold.release();
    await waiters[0].result;
    // From the lock's own server, so that it arrives after whatever the release published.
    await redis.eval("return redis.call('PUBLISH', KEYS[1], 'end')", 1, `${prefix}a`);
    await until(() => channels.includes(`${prefix}a`));
    listener.disconnect();
    expect(channels).toEqual([expect.stringContaining('~baton:'), `${prefix}a`]);
    for (const { result } of waiters) await (await result).release();
  });
}
