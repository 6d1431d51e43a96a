import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { BATON } from '../cli/harness';
import { startChild, until } from '../support';
import { expectExclusion, expectFullSharing, expectJavaToWakeNode } from './hand-overs';
import { startRedisson } from './redisson';
import { Setting, STOCK_KEY, TOPOLOGIES } from './setting';

const NAME = 'fair';
const HEARTBEAT_MS = 2000;

describe.each(TOPOLOGIES)("one queue with Java's fair lock (%s)", (topology) => {
  const setting = new Setting(topology);
  const report: string[] = [];
  const javaLock = () => setting.java.lock(NAME, 'fair');
  const untilQueued = (count: number) => setting.untilNodeWaits(NAME, count);

  afterAll(() => void process.stdout.write(`\n${topology}\n  ${report.join('\n  ')}\n`));

  /** Queues a caller for each letter, J or N, in two Node clients. Each gives the number of its turn. */
  async function lineUp(sides: string) {
    await setting.redis.del(STOCK_KEY);
    const clients = [setting.locks, setting.open()];
    const turns: Promise<number>[] = [];
    for (const side of sides) {
      const lock = clients[(turns.length >> 1) % 2]!.getFairLock(NAME);
      turns.push(
        side === 'J' ? javaLock().takeTurn(STOCK_KEY) : lock.withLock(() => setting.redis.incr(STOCK_KEY)),
      );
      await untilQueued(turns.length);
    }
    return turns;
  }

  test.each(['JNJNJNJNJNJN', 'NJNJNJNJNJNJ', 'NNJJJNNNJNJJ'])(
    'waiters that arrive as %s are shown and enter in that order, and none waits for a timer',
    async (sides) => {
      const lock = setting.locks.getFairLock(NAME);
      const hold = await lock.acquire();
      const turns = await lineUp(sides);
      const { waiters } = await lock.inspect();
      expect(waiters.map(({ host }) => (host === null ? 'J' : 'N')).join('')).toBe(sides);

      const releasedAt = performance.now();
      await hold.release();
      expect(await Promise.all(turns)).toEqual(turns.map((_, index) => index + 1));
      const tookMs = performance.now() - releasedAt;
      report.push(`${sides}: twelve turns in ${Math.round(tookMs)} ms`);
      // The clients' heartbeats could stand in for messages only by taking several periods.
      expect(tookMs).toBeLessThan(HEARTBEAT_MS);
    },
  );

  test('two looping callers on each side get a quarter each of 2,000 sales', async () => {
    const [stock, plan] = [2000, { stockKey: STOCK_KEY, holdMs: 1 }];
    await setting.redis.set(STOCK_KEY, stock);
    const gate = await setting.locks.getFairLock(NAME).acquire();
    const child = startChild(require.resolve('./seller.js'));
    const inNode = child.call('sell', setting.deployment.description, 'getFairLock', NAME, 2, plan);
    const inJava = [javaLock().sell(plan), javaLock().sell(plan)];
    await untilQueued(4);
    await gate.release();

    const sellers = (await Promise.all([...inJava, inNode])).flat();
    const shares = sellers.map(({ units }) => (100 * units.length) / stock);
    const longestWaitMs = Math.round(Math.max(...sellers.map((seller) => seller.longestWaitMs)));
    report.push(`shares of Java, Java, Node, Node: ${shares.join('%, ')}%; longest wait ${longestWaitMs} ms`);
    const sold = sellers.flatMap(({ units }) => units).sort((a, b) => a - b);
    expect(sold).toEqual(Array.from({ length: stock }, (_, index) => index + 1));
    expect(Math.min(...shares)).toBeGreaterThanOrEqual(20);
    expect(Math.max(...shares)).toBeLessThanOrEqual(30);
  }, 120_000);

  test('a killed Node waiter delays those behind it by under 10 s while another Node client waits', async () => {
    const [holder, behind] = [javaLock(), javaLock()];
    await holder.lock();
    const child = startChild(require.resolve('./seller.js'));
    await child.call('wait', setting.deployment.description, NAME);
    await untilQueued(1);
    const inJava = behind.takeTurn(STOCK_KEY);
    await untilQueued(2);
    const inNode = setting.locks.getFairLock(NAME).withLock(() => setting.redis.incr(STOCK_KEY));
    await untilQueued(3);

    await child.kill();
    const killedAt = performance.now();
    await holder.unlock();
    const [first, second] = await Promise.all([inJava, inNode]);
    const delayMs = performance.now() - killedAt;
    report.push(`a killed Node waiter cost ${Math.round(delayMs)} ms`);
    expect(second).toBe(first + 1);
    expect(delayMs).toBeLessThan(10_000);
  });

  test('a Node waiter that gives up leaves the turn to the Java waiter behind it', async () => {
    const [holder, behind] = [javaLock(), javaLock()];
    const leaving = new AbortController();
    await holder.lock();
    const waiting = setting.locks.getFairLock(NAME).acquire({ signal: leaving.signal });
    await untilQueued(1);
    const entering = behind.lock();
    await untilQueued(2);
    leaving.abort(new Error('left'));
    await expect(waiting).rejects.toThrow('left');
    await holder.unlock();
    await entering;
    await behind.unlock();
  });

  test("Java's plain lock on the name is still excluded and woken", () =>
    expectFullSharing(setting, setting.java.lock(NAME), setting.locks.getFairLock(NAME), NAME));

  test('getLock stands in the same queue', async () => {
    await expectExclusion(javaLock(), setting.locks.getLock(NAME));
    await expectJavaToWakeNode(javaLock(), setting.locks.getLock(NAME));
  });

  test("tokens rise across both sides once Java's fenced lock has used the name", async () => {
    const java = setting.java.lock('fenced', 'fenced');
    const lock = setting.locks.getLock('fenced');
    const tokens: number[] = [];
    const inNode = () => lock.withLock(({ token }) => void tokens.push(token));
    for (let round = 0; round < 3; round++) {
      await java.lock();
      tokens.push(await java.getToken());
      // These share a turn, in which the tokens rise without a word to Redis.
      const relay = Promise.all([inNode(), inNode(), inNode()]);
      await setting.untilNodeWaits('fenced', 3);
      await java.unlock();
      await relay;
      await inNode();
      // As if Java had entered more often than the clock has microseconds.
      if (round === 1) await setting.redis.incrby('redisson_lock_token:{fenced}', 60_000_000);
    }
    expect(tokens).toEqual([...new Set(tokens)].sort((a, b) => a - b));
    expect(tokens).toHaveLength(15);
  });

  if (topology !== 'single') return;

  test("a name that Java's fenced lock has never used gets no counter", async () => {
    await setting.locks.getLock('unfenced').withLock(() => {});
    expect(await setting.redis.keys('*unfenced*')).toEqual([]);
  });

  test("inspect() puts Java's waiters in their places in a queue of several pages", async () => {
    const lock = setting.locks.getFairLock(NAME);
    const hold = await lock.acquire();
    const turns: Promise<unknown>[] = [];
    for (const crowd of [200, 50, 200]) {
      turns.push(...Array.from({ length: crowd }, () => lock.withLock(() => {})));
      await untilQueued(turns.length);
      turns.push(javaLock().takeTurn(STOCK_KEY));
      await untilQueued(turns.length);
    }
    const { waiters } = await lock.inspect();
    expect(waiters.flatMap(({ host }, index) => (host === null ? [index] : []))).toEqual([200, 251, 452]);
    await hold.release();
    await Promise.all(turns);
  });

  test("the commands inspect and top show Java's waiters", async () => {
    const baton = async (...args: string[]) => {
      const shared = ['--url', setting.deployment.url, '--redisson', '--timeout', '20s'];
      return (await promisify(execFile)(BATON[0]!, [BATON[1]!, ...shared, ...args])).stdout;
    };
    const hold = await setting.locks.getFairLock(NAME).acquire();
    const turns = await lineUp('NJN');
    expect(await baton('inspect', NAME)).toMatch(/^ *2 +Redisson owner [\da-f-]+:\d+ .*\n *3 /m);
    expect(await baton('top', '--once')).toContain('waiters: 3');
    await hold.release();
    await Promise.all(turns);
  });

  test('a killed Java waiter delays the Node waiter behind it by under 10 s', async () => {
    const jvm = await startRedisson(setting.deployment.description);
    const lock = setting.locks.getFairLock(NAME);
    const hold = await lock.acquire();
    jvm
      .lock(NAME, 'fair')
      .lock()
      .catch(() => {});
    await untilQueued(1);
    const entering = lock.withLock(() => performance.now());
    await untilQueued(2);
    await jvm.stop();
    const releasedAt = performance.now();
    await hold.release();
    expect(await lock.tryAcquire()).toBeNull();
    const delayMs = (await entering) - releasedAt;
    report.push(`a killed Java waiter cost ${Math.round(delayMs)} ms`);
    expect(delayMs).toBeLessThan(10_000);
  });

  test('with no other Node waiter, Java passes a killed one when the lease that it saw is over', async () => {
    const [holder, behind] = [javaLock(), javaLock()];
    const child = startChild(require.resolve('./seller.js'));
    await holder.lock(7000);
    const heldAt = performance.now();
    await child.call('wait', setting.deployment.description, NAME);
    await untilQueued(1);
    const entering = behind.lock();
    await until(() => behind.isAsleep());
    await child.kill();
    await holder.unlock();
    await entering;
    report.push(
      `behind a lone killed Node waiter, Java entered ${Math.round(performance.now() - heldAt)} ms into a lease of 7000`,
    );
    await behind.unlock();
    await until(async () => (await setting.redis.keys('~baton:fair:*')).length === 0);
  });
});
