import { AsyncLocalStorage, AsyncResource } from 'node:async_hooks';
import { EventEmitter } from 'node:events';
import { createMemoryLocks, LockLostError, LockTimeoutError, LockUsageError } from 'redis-baton';
import { until } from '../../support';
import {
  aborted,
  createRoom,
  exclusiveKinds,
  expectWarning,
  failureOf,
  gate,
  nextTurn,
  nothing,
  range,
  sleep,
  times,
  track,
} from '../tools';

export function ownership({ it, slow, ordered, onRedis }) {
  // Re-entry

  it('re-enters 100 deep, past a stranger who waits', async ({ locks, rival, queued }) => {
    const lock = locks.getLock('a');
    const descend = (depth) =>
      depth === 100 ? lock.getHoldCount() : lock.withLock(() => descend(depth + 1));
    const stranger = await lock.withLock(async () => {
      const waiter = await queued(() => rival.getLock('a').withLock(nothing));
      expect(await descend(1)).toBe(100);
      expect([lock.getHoldCount(), waiter.pending]).toEqual([1, true]);
      return waiter;
    });
    await stranger.result;
  });

  it('re-enters from inside a section of another lock', ({ locks }) => {
    const [a, b] = [locks.getLock('a'), locks.getLock('b')];
    return a.withLock(async () => {
      expect(await b.withLock(() => a.withLock(() => [a.getHoldCount(), b.getHoldCount()]))).toEqual([2, 1]);
      expect(b.isHeldByCurrentOwner()).toBe(false);
    });
  });

  it('stays held when a re-entry throws', ({ locks, rival, isBusy }) => {
    const lock = locks.getLock('a');
    return lock.withLock(async () => {
      await expect(lock.withLock(() => Promise.reject(new Error('inner')))).rejects.toThrow('inner');
      expect([lock.getHoldCount(), await isBusy(rival.getLock('a'))]).toEqual([1, true]);
    });
  });

  // Turns

  for (const [kind, get] of exclusiveKinds(ordered)) {
    it(`${kind}: ten nested read-modify-writes under Promise.all give ten, in order`, async ({ locks }) => {
      const lock = get(locks);
      const room = createRoom();
      const entered = [];
      await lock.withLock(() => times(10, (i) => lock.withLock(() => (entered.push(i), room.visit()))));
      expect(room).toMatchObject({ peak: 1, count: 10 });
      expect(entered).toEqual(range(10));
    });
  }

  it('takes turns at every level of a tree of re-entries', async ({ locks }) => {
    const lock = locks.getLock('a');
    const room = createRoom();
    const branch = (depth) =>
      lock.withLock(() => (depth === 3 ? room.visit() : times(3, () => branch(depth + 1))));
    await branch(0);
    expect(room).toMatchObject({ peak: 1, count: 27 });
  });

  it('applies waitMs, try and signal to a turn, and still serves the turns behind', ({ locks }) => {
    const lock = locks.getLock('a');
    return lock.withLock(async () => {
      const [first, controller, body] = [gate(), new AbortController(), jest.fn()];
      const running = lock.withLock(() => first.opened);
      const timed = failureOf(lock.withLock(body, { waitMs: 20 }));
      const cancelled = failureOf(lock.withLock(body, { signal: controller.signal }));
      const last = track(lock.withLock(() => lock.getHoldCount()));
      expect(await lock.tryWithLock(body)).toEqual({ acquired: false });
      expect(await timed).toBeInstanceOf(LockTimeoutError);
      controller.abort('enough');
      expect(await cancelled).toBe('enough');
      expect(last.pending).toBe(true);
      first.open();
      await running;
      expect(await last.result).toBe(2);
      expect(body).not.toHaveBeenCalled();
    });
  });

  it('rejects an aborted re-entry with whatever reason it has, and keeps the outer hold', ({ locks }) => {
    const lock = locks.getLock('a');
    return lock.withLock(async ({ signal }) => {
      for (const reason of [null, 0, new LockUsageError('a', 'is only a reason.')]) {
        for (const microtasks of range(6)) {
          const controller = new AbortController();
          const body = jest.fn(() => controller.signal.aborted);
          const outcome = Promise.allSettled([lock.withLock(body, { signal: controller.signal })]);
          for (let i = 0; i < microtasks; i++) await Promise.resolve();
          controller.abort(reason);
          // Either it was in by then, or it never enters.
          const expected = body.mock.calls.length > 0 ? { value: false } : { reason };
          if (microtasks === 0 || onRedis) expect(await outcome).toMatchObject([expected]);
          else await outcome;
        }
      }
      expect([signal.aborted, lock.getHoldCount()]).toEqual([false, 1]);
    });
  });

  it('fails a waiting turn when the lock is lost', async ({ locks, rival }) => {
    const lock = locks.getLock('a');
    const body = jest.fn();
    let errors;
    const outer = lock.withLock(async () => {
      const [entered, first] = [gate(), gate()];
      const running = failureOf(lock.withLock(() => (entered.open(), first.opened)));
      const waiting = failureOf(lock.withLock(body));
      await entered.opened;
      await rival.getLock('a').forceUnlock();
      errors = [await waiting, (first.open(), await running)];
    });
    await expect(outer).rejects.toThrow(LockLostError);
    expect(errors).toEqual([expect.any(LockLostError), expect.any(LockLostError)]);
    expect(body).not.toHaveBeenCalled();
  });

  // The end of a section

  for (const ending of ['returns', 'throws']) {
    it(`sees out its un-awaited re-entries when the body ${ending}, and only then releases and settles`, async ({
      locks,
      rival,
      isBusy,
      warnings,
    }) => {
      const lock = locks.getLock('a');
      const [entered, child] = [gate(), gate()];
      const steps = [];
      const outer = lock.withLock(() => {
        void lock.withLock(() => (entered.open(), child.opened.then(() => steps.push('running'))));
        void lock.withLock(() => lock.withLock(() => steps.push('waiting')));
        if (ending === 'throws') throw new Error('own');
      });
      const settled = outer.catch(nothing).then(() => steps.push('outer'));
      await entered.opened;
      expect(await isBusy(rival.getLock('a'))).toBe(true);
      child.open();
      await settled;
      expect(steps).toEqual(['running', 'waiting', 'outer']);
      expectWarning(warnings, 'REENTRY_NOT_AWAITED');
      expect(await isBusy(rival.getLock('a'))).toBe(false);
    });
  }

  it("does not fail a section for its un-awaited re-entry's error", async ({ locks, warnings }) => {
    const lock = locks.getLock('a');
    const child = await lock.withLock(() => track(lock.withLock(() => Promise.reject(new Error('child')))));
    await expect(child.result).rejects.toThrow('child');
    expectWarning(warnings, 'REENTRY_NOT_AWAITED');
  });

  const LATE_CALLERS = {
    timer: (opened, call) =>
      new Promise((resolve) => {
        let due = false;
        void opened.then(() => (due = true));
        const timer = setInterval(() => due && (clearInterval(timer), resolve(call())), 1);
      }),
    'un-awaited promise': (opened, call) => opened.then(call),
    'bound listener': (opened, call) =>
      new Promise((resolve) => {
        const emitter = new EventEmitter().on(
          'go',
          AsyncResource.bind(() => resolve(call())),
        );
        void opened.then(() => emitter.emit('go'));
      }),
  };
  for (const [caller, later] of Object.entries(LATE_CALLERS)) {
    it(`treats a late ${caller} as a stranger, also while its own client holds the lock again`, async ({
      locks,
      queued,
    }) => {
      const lock = locks.getLock('a');
      const due = gate();
      const call = () => lock.withLock(({ token }) => [token, lock.getHoldCount()]);
      const late = await lock.withLock(() => track(later(due.opened, call)));
      const next = await lock.acquire();
      await queued(() => (due.open(), late.result));
      await next.release();
      const [token, count] = await late.result;
      expect(token).toBeGreaterThan(next.token);
      expect(count).toBe(1);
    });

    it(`gives a late ${caller} a turn in the nearest open ancestor`, ({ locks }) => {
      const lock = locks.getLock('a');
      return lock.withLock(async (outer) => {
        const [due, called] = [gate(), gate()];
        const call = () => (called.open(), lock.withLock(({ token }) => [token, lock.getHoldCount()]));
        const late = await lock.withLock(() => lock.withLock(() => track(later(due.opened, call))));
        await lock.withLock(async () => {
          due.open();
          await called.opened;
          await lock.inspect();
          expect(late.pending).toBe(true);
        });
        expect(await late.result).toEqual([outer.token, 2]);
      });
    });
  }

  it('accepts no more re-entries once its body has settled, though it still holds', async ({
    locks,
    warnings,
  }) => {
    const lock = locks.getLock('a');
    const [child, late] = [gate(), gate()];
    const outer = lock.withLock(() => {
      void lock.withLock(() => child.opened);
      setImmediate(() =>
        late.open(lock.tryWithLock(nothing).then((tried) => [lock.isHeldByCurrentOwner(), tried])),
      );
    });
    expect(await late.opened).toEqual([false, { acquired: false }]);
    child.open();
    await outer;
    expectWarning(warnings, 'REENTRY_NOT_AWAITED');
  });

  it('runs a plain listener as whoever emits, not as whoever added it', ({ locks }) => {
    const lock = locks.getLock('a');
    const held = [];
    const emitter = new EventEmitter();
    return lock.withLock(() => {
      emitter.on('go', () => held.push(lock.isHeldByCurrentOwner()));
      emitter.emit('go');
      locks.detach(() => emitter.emit('go'));
      expect(held).toEqual([true, false]);
    });
  });

  it('leaks no owner to the caller or to a sibling promise', async ({ locks }) => {
    const lock = locks.getLock('a');
    const [entered, done] = [gate(), gate()];
    const sibling = async () => {
      await entered.opened;
      return [lock.isHeldByCurrentOwner(), await lock.tryAcquire()];
    };
    const holding = lock.withLock(() => (entered.open(), done.opened));
    expect(await sibling()).toEqual([false, null]);
    done.open();
    await holding;
  });

  // Loss

  it('refuses re-entry after loss, even though the lock is free', async ({ locks, rival }) => {
    const lock = locks.getLock('a');
    let seen;
    const outer = lock.withLock(async ({ signal }) => {
      await rival.getLock('a').forceUnlock();
      await aborted(signal);
      const calls = [lock.withLock(nothing), lock.tryWithLock(nothing), lock.acquire(), lock.tryAcquire()];
      seen = [lock.getHoldCount(), ...(await Promise.all(calls.map(failureOf)))];
      return 'ignored';
    });
    const error = await failureOf(outer);
    expect(error).toBeInstanceOf(LockLostError);
    expect(seen).toEqual([0, error, error, error, error]);
  });

  it("lets the body's own error win over a loss", async ({ locks, rival }) => {
    const outer = locks.getLock('a').withLock(async ({ signal }) => {
      await rival.getLock('a').forceUnlock();
      await aborted(signal);
      throw new Error('own');
    });
    await expect(outer).rejects.toThrow('own');
  });

  // Handles

  it("leaves the caller's context alone on acquire, and enters it on run", async ({ locks }) => {
    const lock = locks.getLock('a');
    const hold = await lock.acquire();
    expect([lock.isHeldByCurrentOwner(), await lock.tryAcquire()]).toEqual([false, null]);
    await hold.run(async () => {
      expect(lock.getHoldCount()).toBe(1);
      expect(await lock.withLock(({ token }) => [token, lock.getHoldCount()])).toEqual([hold.token, 2]);
      expect(await hold.run(() => lock.getHoldCount())).toBe(1);
    });
    await expect(hold.run(() => Promise.reject(new Error('own')))).rejects.toThrow('own');
    expect([lock.isHeldByCurrentOwner(), await lock.isLocked()]).toEqual([false, true]);
    await hold.release();
  });

  it('lets concurrent runs take turns, and release wait for them', async ({ locks }) => {
    const hold = await locks.getLock('a').acquire();
    const room = createRoom();
    const runs = times(10, () => hold.run(() => room.visit()));
    await hold.release();
    expect(room).toMatchObject({ peak: 1, count: 10 });
    await runs;
  });

  it('lets a handle be released inside its own run, and holds until the run ends', async ({
    locks,
    rival,
    isBusy,
  }) => {
    const hold = await locks.getLock('a').acquire();
    expect(await hold.run(() => hold.release().then(() => isBusy(rival.getLock('a'))))).toBe(true);
    expect(await isBusy(rival.getLock('a'))).toBe(false);
  });

  it('lets a run release its handle while another run waits for its turn', async ({ locks }) => {
    const lock = locks.getLock('a');
    const hold = await lock.acquire();
    const runs = [hold.run(() => nextTurn().then(hold.release)), hold.run(() => lock.isLocked())];
    expect(await Promise.all(runs)).toEqual([undefined, true]);
  });

  it('makes a handle taken inside a section a re-entry, which the section sees out', async ({
    locks,
    rival,
    isBusy,
    warnings,
  }) => {
    const lock = locks.getLock('a');
    const taken = gate();
    const outer = track(lock.withLock(async ({ token }) => taken.open([token, await lock.acquire()])));
    const [token, inner] = await taken.opened;
    expect(inner.token).toBe(token);
    expect([await isBusy(rival.getLock('a')), outer.pending]).toEqual([true, true]);
    await inner.release();
    await outer.result;
    expectWarning(warnings, 'REENTRY_NOT_AWAITED');
  });

  slow(
    'warns once, naming hold.run, of long waits behind a handle of the same client',
    async ({ locks, warnings }) => {
      const lock = locks.getLock('a');
      const hold = await lock.acquire();
      const waiters = times(3, () => lock.withLock(nothing));
      await until(() => warnings.length > 0);
      await sleep(500);
      await hold.release();
      await waiters;
      expect(warnings).toHaveLength(1);
      expect(warnings[0]).toMatchObject({ code: 'WAITING_BEHIND_HANDLE', lockName: 'a' });
      expect(warnings[0].message).toContain('hold.run');
    },
  );

  // Clients and contexts

  it('makes a stranger of detached code', ({ locks }) => {
    const lock = locks.getLock('a');
    return lock.withLock(async () => {
      const detached = locks.detach(async () => {
        await nextTurn();
        return [lock.getHoldCount(), await lock.tryAcquire()];
      });
      expect(await detached).toEqual([0, null]);
      expect(lock.getHoldCount()).toBe(1);
    });
  });

  it('keeps ownership apart by client and by name', async ({ locks, rival }) => {
    const elsewhere = createMemoryLocks();
    await locks.getLock('a').withLock(async () => {
      expect(locks.getLock('b').isHeldByCurrentOwner()).toBe(false);
      const unrelated = elsewhere.getLock('a');
      expect(await unrelated.withLock(() => unrelated.getHoldCount())).toBe(1);
      if (onRedis) expect(await rival.getLock('a').tryAcquire()).toBeNull();
    });
    await elsewhere.close();
  });

  it("runs a woken waiter in its own caller's context", async ({ locks, queued }) => {
    const request = new AsyncLocalStorage();
    const [a, b] = [locks.getLock('a'), locks.getLock('b')];
    const look = () => [request.getStore(), b.isHeldByCurrentOwner()];
    const hold = await request.run('holder', () => a.acquire());
    const first = await queued(() => request.run('first', () => b.withLock(() => a.withLock(look))));
    const second = await queued(() => request.run('second', () => a.withLock(look)));
    await request.run('releaser', hold.release);
    expect([await first.result, await second.result]).toEqual([
      ['first', true],
      ['second', false],
    ]);
    request.disable();
  });

  it("runs event and signal listeners in no caller's context", async ({ locks, rival, queued }) => {
    const request = new AsyncLocalStorage();
    const [outer, a] = [locks.getLock('outer'), locks.getLock('a')];
    const seen = {};
    const look = (name) => () =>
      (seen[name] = (seen[name] ?? false) || request.getStore() || outer.isHeldByCurrentOwner());
    for (const event of ['waiting', 'acquired', 'released', 'lost']) locks.on(event, look(event));
    const blocker = await rival.getLock('a').acquire();
    const evictSelf = async ({ signal }) => {
      signal.addEventListener('abort', look('abort'));
      await a.forceUnlock();
      await aborted(signal);
    };
    const caller = await queued(() =>
      request.run('caller', () => outer.withLock(() => failureOf(a.withLock(evictSelf)))),
    );
    await blocker.release();
    await caller.result;
    expect(seen).toEqual({ waiting: false, acquired: false, released: false, lost: false, abort: false });
    request.disable();
  });
}
