import { describeDeadlock, findDeadlocks } from 'redis-baton';
import { until } from '../../support';
import { collect, gate, nothing, sleep, times } from '../tools';

/** Each owner takes its first lock and, when all have, asks for its second. `end()` aborts those waits. */
async function holdAndWait(pairs) {
  const controller = new AbortController();
  const allHold = gate();
  let holding = 0;
  const outcomes = pairs.map(([first, second]) =>
    first.withLock(async () => {
      if (++holding === pairs.length) allHold.open();
      await allHold.opened;
      return second.withLock(() => 'entered', { signal: controller.signal }).catch(() => 'stuck');
    }),
  );
  await allHold.opened;
  return () => (controller.abort(), Promise.all(outcomes));
}

export function deadlockReports({ slow, ordered }) {
  const reportOf = async (warnings) => {
    await until(() => warnings.length > 0);
    expect(warnings[0].code).toBe('DEADLOCK');
    return warnings[0].message;
  };

  slow(
    'name each lock and owner of A-then-B against B-then-A, and do not break it',
    async ({ clients, warnings }) => {
      const [one, other] = clients(2, { label: 'worker' });
      const end = await holdAndWait([
        [one.getLock('a'), one.getLock('b')],
        [other.getLock('b'), other.getLock('a')],
      ]);
      const report = await reportOf(warnings);
      expect(report).toMatch(new RegExp(`pid ${process.pid} on .*worker.* holds "a" and waits for "b"`));
      expect(report).toContain('holds "b" and waits for "a"');
      const deadlocks = findDeadlocks(await collect(one.list()));
      expect(deadlocks.map(describeDeadlock)).toEqual([
        expect.stringContaining('holds "a" and waits for "b"'),
      ]);
      expect(await end()).toEqual(['stuck', 'stuck']);
      warnings.length = 0;
    },
  );

  slow('give one warning for a cycle of three in one client', async ({ locks, warnings }) => {
    const [a, b, c] = ['a', 'b', 'c'].map((name) => locks.getLock(name));
    const end = await holdAndWait([
      [a, b],
      [b, c],
      [c, a],
    ]);
    expect((await reportOf(warnings)).match(/holds "."/g).sort()).toEqual([
      'holds "a"',
      'holds "b"',
      'holds "c"',
    ]);
    await sleep(3200);
    await end();
    expect(warnings.splice(0)).toHaveLength(1);
  });

  slow('find a cycle through a read lock', async ({ locks, rival, warnings }) => {
    const end = await holdAndWait([
      [locks.getReadWriteLock('a').readLock, locks.getLock('b')],
      [rival.getLock('b'), rival.getReadWriteLock('a').writeLock],
    ]);
    expect(await reportOf(warnings)).toContain('holds "a" and waits for "b"');
    await end();
    warnings.length = 0;
  });

  slow(
    'say nothing of a long ordinary queue, whatever its waiters hold',
    async ({ locks, rival, warnings }) => {
      const [entered, done] = [gate(), gate()];
      const holder = locks.getLock('a').withLock(() => (entered.open(), done.opened));
      await entered.opened;
      const waiters = times(5, (i) =>
        rival.getLock(`own${i}`).withLock(() => rival.getLock('a').withLock(nothing)),
      );
      await until(
        async () => (await locks.getLock('a').inspect()).waiters.some(({ holding }) => holding.length > 0),
        { intervalMs: 200 },
      );
      await sleep(1000);
      expect(findDeadlocks(await collect(locks.list()))).toEqual([]);
      done.open();
      await Promise.all([holder, waiters]);
      expect(warnings).toEqual([]);
    },
  );

  /** Two branches each take their first lock and, when both have, ask for the second. */
  async function crossBranches(one, other, inspect) {
    const end = await holdAndWait([one, other]);
    try {
      await inspect();
    } finally {
      await end();
    }
  }

  slow("find branches of one owner that wait for each other's turns", async ({ locks, rival, warnings }) => {
    const [a, b] = [locks.getLock('a'), locks.getLock('b')];
    await locks.getMultiLock([a, b]).withLock(() =>
      crossBranches([a, b], [b, a], async () => {
        const report = await reportOf(warnings);
        expect(report).toContain('holds "a" and waits for "b"');
        expect(report).toContain('holds "b" and waits for "a"');
        await until(async () => findDeadlocks(await collect(rival.list())).length === 1, { intervalMs: 100 });
      }),
    );
    expect(warnings.splice(0)).toHaveLength(1);
  });

  slow('find a cycle of a turn and a lock', async ({ locks, warnings }) => {
    const [a, b] = [locks.getLock('a'), locks.getLock('b')];
    await a.withLock(() =>
      crossBranches([a, b], [b, a], async () =>
        expect(await reportOf(warnings)).toContain('holds "b" and waits for "a"'),
      ),
    );
    warnings.length = 0;
  });

  slow('say nothing of turns that are only slow', async ({ locks, warnings }) => {
    const members = [locks.getLock('a'), locks.getLock('b')];
    await locks
      .getMultiLock(members)
      .withLock(() => times(4, (i) => members[i % 2].withLock(() => i < 2 && sleep(4000))));
    expect(warnings).toEqual([]);
  });

  slow('find a call that is not reentrant inside its own lock', async ({ locks, warnings }) => {
    const lock = locks.getLock('a');
    const controller = new AbortController();
    const outer = lock.withLock(() => lock.withLock(nothing, { signal: controller.signal }), {
      reentrant: false,
    });
    expect(await reportOf(warnings)).toContain('holds "a" and waits for "a"');
    controller.abort('enough');
    await expect(outer).rejects.toBe('enough');
    warnings.length = 0;
  });

  if (!ordered) return;

  slow('find a cycle through a semaphore', async ({ locks, rival, warnings }) => {
    const end = await holdAndWait([
      [locks.getSemaphore('pool', 2), locks.getLock('b')],
      [locks.getSemaphore('pool', 2), locks.getLock('b')],
      [rival.getLock('b'), rival.getSemaphore('pool', 2)],
    ]);
    expect(await reportOf(warnings)).toContain('holds "b" and waits for "pool"');
    await end();
    warnings.length = 0;
  });
}
