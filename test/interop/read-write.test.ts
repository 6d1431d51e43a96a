import { setTimeout as sleep } from 'node:timers/promises';
import { startChild, until } from '../support';
import { expectExclusion, expectJavaToWakeNode } from './hand-overs';
import { Setting, STOCK_KEY, TOPOLOGIES } from './setting';

const NAME = 'catalog';
const CHANNEL = `redisson_rwlock:{${NAME}}`;
const LEASE_MS = 1500;
const CONFLICTS = [
  ['read', 'write'],
  ['write', 'read'],
  ['write', 'write'],
];

describe.each(TOPOLOGIES)("one read/write lock with Java's (%s)", (topology) => {
  const setting = new Setting(topology, { javaWatchdogMs: LEASE_MS });
  const java = (side: string, name = NAME) => setting.java.lock(name, side);
  const node = (side: string, name = NAME, locks = setting.locks) =>
    locks.getReadWriteLock(name)[side === 'read' ? 'readLock' : 'writeLock'];

  async function untilAsleep(waiter: any) {
    await setting.untilJavaWaits(NAME, CHANNEL);
    await until(() => waiter.isAsleep());
  }

  test.each(CONFLICTS)("Java's %s side and our %s side exclude and wake each other", async (theirs, ours) => {
    const other = java(theirs);
    await expectExclusion(other, node(ours));
    await expectJavaToWakeNode(other, node(ours));
    // Our lease outlasts the test, so only a message lets Java in.
    const hold = await node(ours).acquire();
    const entering = other.lock();
    await untilAsleep(other);
    await hold.release();
    await entering;
    await other.unlock();
  });

  test.each([
    ['Java', 'Java'],
    ['Java', 'Node'],
    ['Node', 'Java'],
    ['Node', 'Node'],
  ])('readers overlap when %s enters first, and the other stays when %s leaves', async (first, leaver) => {
    const reader = java('read');
    if (first === 'Java') await reader.lock(60_000);
    const hold = await node('read').acquire({ leaseMs: 30_000, waitMs: 0 });
    if (first === 'Node') await reader.lock(60_000);
    expect((await node('read').inspect()).holders).toMatchObject([
      { id: await reader.owner(), mode: 'shared' },
      { token: hold.token, mode: 'shared' },
    ]);

    await (leaver === 'Java' ? reader.unlock() : hold.release());
    expect(await setting.redis.pttl(NAME)).toBeGreaterThan(leaver === 'Java' ? 15_000 : 45_000);
    expect(await java('write').tryLock()).toBe(false);
    expect(await node('write').tryAcquire()).toBeNull();
    await (leaver === 'Java' ? hold.release() : reader.unlock());
    expect(await setting.redis.exists(NAME)).toBe(0);
  });

  test("neither side's watchdog, nor a lease that runs out, ends the other's hold", async () => {
    const brief = setting.open({ watchdogMs: 2 * LEASE_MS });
    // Both renew; Java renews beside a long fixed lease; a short one of ours ends; a short one of Java's ends.
    const names = ['both', 'fixed', 'ours-ends', 'theirs-ends'];
    const readers = names.map((name) => java('read', name));
    const leases = [undefined, 60_000, 1000, undefined];
    const holds = await Promise.all(
      names.map((name, i) => node('read', name, brief).acquire({ leaseMs: leases[i] })),
    );
    await Promise.all(readers.map((reader, i) => reader.lock(i === 3 ? 300 : 0)));
    const [javaWriter, nodeWriter] = [
      java('write', 'java-writes'),
      await node('write', 'node-writes', brief).acquire(),
    ];
    await javaWriter.lock();

    await sleep(3 * LEASE_MS);
    for (const name of [...names, 'java-writes', 'node-writes']) {
      expect([name, await java('write', name).tryLock(), await node('write', name).tryAcquire()]).toEqual([
        name,
        false,
        null,
      ]);
    }
    // Each of these fails if its hold has gone.
    await Promise.all([...readers.slice(0, 3), javaWriter].map((lock) => lock.unlock()));
    await Promise.all([holds[0], holds[1], holds[3], nodeWriter].map((hold) => hold!.release()));
    // What the two short leases left runs out by itself.
    await until(async () => (await setting.redis.exists('theirs-ends')) === 0);
    await node('write', 'ours-ends').withLock(() => {});
  });

  test('with readers and writers looping on both sides, no write is lost and no reader sees one', async () => {
    const [stock, plan] = [150, { stockKey: STOCK_KEY, holdMs: 1 }];
    await setting.redis.set(STOCK_KEY, stock);
    /** Gives how often the stock changed under it. Its pauses leave room for the writers. */
    async function keepReading(enter: () => Promise<() => Promise<unknown>>) {
      for (let changes = 0; ; await sleep(10)) {
        const leave = await enter();
        const before = await setting.redis.get(STOCK_KEY);
        await sleep(2);
        if ((await setting.redis.get(STOCK_KEY)) !== before) changes++;
        await leave();
        if (before === '0') return changes;
      }
    }
    const gate = await node('write').acquire();
    const child = startChild(require.resolve('./seller.js'));
    const sellers = [
      java('write').sell(plan),
      child.call('sell', setting.deployment.description, 'writeLock', NAME, 1, plan),
    ];
    await setting.untilNodeWaits(NAME);
    const readers = [java('read'), java('read')].flatMap((reader) => [
      keepReading(() => reader.lock(60_000).then(() => reader.unlock)),
      keepReading(() =>
        node('read')
          .acquire()
          .then((hold) => () => hold.release()),
      ),
    ]);
    await gate.release();

    expect(await Promise.all(readers)).toEqual([0, 0, 0, 0]);
    const sold = (await Promise.all(sellers)).flat().flatMap(({ units }) => units);
    expect(sold.sort((a, b) => a - b)).toEqual(Array.from({ length: stock }, (_, index) => index + 1));
  });

  test("our downgrade lets Java's readers in, and not its writers", async () => {
    const reader = java('read');
    const { readLock, writeLock } = setting.locks.getReadWriteLock(NAME);
    await setting.locks.runAsOwner(async () => {
      await writeLock.lock();
      const entering = reader.lock();
      await untilAsleep(reader);
      await readLock.lock();
      await writeLock.unlock();
      await entering;
      await reader.unlock();
      expect(await java('write').tryLock()).toBe(false);
      await readLock.unlock();
    });
  });

  test("Java's downgrade lets our readers in", async () => {
    const writer = java('write');
    await writer.lock();
    await writer.as('read').lock();
    const entering = node('read').acquire();
    await setting.untilNodeWaits(NAME);
    await writer.unlock();
    await (await entering).release();
    await writer.as('read').unlock();
  });

  test("our new readers stand back for Java's waiting writer", async () => {
    const writer = java('write');
    const hold = await node('read').acquire();
    const entering = writer.lock();
    await untilAsleep(writer);
    expect(await node('read').tryAcquire()).toBeNull();
    await hold.release();
    await entering;
    await writer.unlock();
  });

  test('forceUnlock evicts the readers of both sides', async () => {
    const reader = java('read');
    await reader.lock(1000);
    const hold = await node('read').acquire();
    expect(await node('read').forceUnlock()).toBe(true);
    await until(() => hold.signal.aborted);
    expect(hold.signal.reason.reason).toBe('forced');
    await expect(reader.unlock()).rejects.toThrow('IllegalMonitorStateException');
  });

  test('only a read/write lock has the field mode', async () => {
    const modeUnder = (lock: any) => lock.withLock(() => setting.redis.hget(NAME, 'mode'));
    const locks = [setting.locks.getLock(NAME), setting.locks.getFairLock(NAME), node('write'), node('read')];
    const hold = await setting.open().getReadWriteLock(NAME).writeLock.acquire();
    const fromQueue = Promise.all(locks.map(modeUnder));
    await setting.untilNodeWaits(NAME, locks.length);
    await hold.release();
    expect(await fromQueue).toEqual([null, null, 'write', 'read']);
  });
});
