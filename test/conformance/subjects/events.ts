import { once } from 'node:events';
import { LockLostError } from 'redis-baton';
import { aborted, failureOf, nextTurn, nothing, sleep, times } from '../tools';

function record(locks) {
  const seen = [];
  for (const event of ['waiting', 'acquired', 'released', 'lost'])
    locks.on(event, (data) => seen.push({ event, ...data }));
  return seen;
}

export function events({ it, slow, ordered }) {
  it('tell of an outermost hold, and not of its re-entries', async ({ locks }) => {
    const seen = record(locks);
    const lock = locks.getLock('a');
    const token = await lock.withLock((hold) =>
      times(2, () => lock.withLock(nothing)).then(() => hold.token),
    );
    const common = { name: 'a', mode: 'exclusive', token, waitMs: expect.any(Number) };
    expect(seen).toEqual([
      { event: 'acquired', ...common },
      { event: 'released', ...common, holdMs: expect.any(Number) },
    ]);
  });

  it('carry the time waited and the time held', async ({ locks, rival, queued }) => {
    const blocker = await rival.getLock('a').acquire();
    const seen = record(locks);
    const start = performance.now();
    const waiter = await queued(() => locks.getLock('a').withLock(({ token }) => sleep(40, token)));
    await sleep(40);
    await blocker.release();
    const token = await waiter.result;
    const [waiting, acquired, released] = seen.filter((event) => event.token !== blocker.token);
    expect(waiting).toEqual({ event: 'waiting', name: 'a', mode: 'exclusive' });
    expect(released).toMatchObject({ event: 'released', token, waitMs: acquired.waitMs });
    expect(Math.min(released.waitMs, released.holdMs)).toBeGreaterThan(30);
    expect(released.waitMs + released.holdMs).toBeLessThanOrEqual(performance.now() - start);
  });

  it('pair each acquired with a released under contention', async ({ locks }) => {
    const seen = record(locks);
    const held = await times(20, () => locks.getLock('a').withLock(({ token }) => token));
    const tokensOf = (kind) => new Set(seen.filter(({ event }) => event === kind).map(({ token }) => token));
    expect(tokensOf('acquired')).toEqual(new Set(held));
    expect(tokensOf('released')).toEqual(new Set(held));
  });

  it('say nothing of a try that fails', async ({ locks, rival }) => {
    await using _hold = await rival.getLock('a').acquire();
    const seen = record(locks);
    await locks.getLock('a').tryAcquire();
    expect(seen).toEqual([]);
  });

  it("tell of a loss once, with the signal's error, and of no release", async ({ locks, rival }) => {
    const hold = await locks.getLock('a').acquire();
    const seen = record(locks);
    await rival.getLock('a').forceUnlock();
    const error = await aborted(hold.signal);
    await failureOf(hold.release());
    expect(seen).toEqual([expect.objectContaining({ event: 'lost', name: 'a', token: hold.token, error })]);
  });

  slow('tell of an expiry that nobody else is looking at', async ({ locks }) => {
    const lost = once(locks, 'lost');
    await locks.getLock('a').acquire({ leaseMs: 1000 });
    const [{ error }] = await lost;
    expect(error).toBeInstanceOf(LockLostError);
    expect(error.reason).toBe('expired');
    await locks.getLock('a').withLock(nothing);
  });

  it('name the mode, and each member of a multi-lock', async ({ locks }) => {
    const seen = [];
    const listener = ({ name, mode }) => seen.push(`${name} ${mode}`);
    locks.on('acquired', listener);
    const members = [
      'a',
      locks.getReadWriteLock('b').readLock,
      ...(ordered ? [locks.getSemaphore('c', 2)] : []),
    ];
    await locks.getMultiLock(members).withLock(nothing);
    locks.off('acquired', listener);
    await locks.getLock('unheard').withLock(nothing);
    expect(new Set(seen)).toEqual(new Set(['a exclusive', 'b shared', 'c permits'].slice(0, members.length)));
  });

  it('break no lock when their listeners throw', async ({ locks, rival, queued, warnings }) => {
    const blocker = await rival.getLock('a').acquire();
    for (const event of ['waiting', 'acquired', 'released', 'lost']) {
      locks.on(event, () => {
        throw new Error(`bad ${event}`);
      });
    }
    const waiter = await queued(() => locks.getLock('a').withLock(() => 'done'));
    await blocker.release();
    expect(await waiter.result).toBe('done');
    const hold = await locks.getLock('a').acquire();
    await rival.getLock('a').forceUnlock();
    await aborted(hold.signal);
    await nextTurn();
    const heard = warnings.splice(0).map(({ code, message }) => `${code} ${/bad (\w+)/.exec(message)?.[1]}`);
    expect(new Set(heard)).toEqual(
      new Set(['waiting', 'acquired', 'released', 'lost'].map((event) => `LISTENER_THREW ${event}`)),
    );
  });
}
