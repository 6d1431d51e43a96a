import { until } from '../support';
import { Setting, TOPOLOGIES } from './setting';

const CHANNEL = 'redisson_countdownlatch__channel__{import}';

describe.each(TOPOLOGIES)('a latch on %s', (topology) => {
  const setting = new Setting(topology, { dataKeys: [/:(marker|waiters)$/] });
  const sides = () => ({
    java: setting.java.latch('import'),
    node: setting.locks.getCountDownLatch('import'),
  });

  async function untilSubscribed() {
    const isSharded = topology === 'cluster' && (await setting.hasShardedChannels());
    const ask = ({ admin }) => admin.pubsub(isSharded ? 'SHARDNUMSUB' : 'NUMSUB', CHANNEL);
    await until(async () =>
      (await Promise.all(setting.deployment.servers.map(ask))).some(([, count]) => count > 0),
    );
  }

  test('has one count on both sides', async () => {
    const { java, node } = sides();
    expect([await java.trySetCount(40), await node.trySetCount(1)]).toEqual([true, false]);
    await Promise.all(Array.from({ length: 19 }, () => [java.countDown(), node.countDown()]).flat());
    expect([await java.getCount(), await node.getCount()]).toEqual([2, 2]);
    expect(await node.delete()).toBe(true);
    expect([await node.trySetCount(1), await java.trySetCount(5)]).toEqual([true, false]);
    await java.countDown();
    expect(await node.getCount()).toBe(0);
  });

  test('wakes Java, which has no other way to find out', async () => {
    const { java, node } = sides();
    await node.trySetCount(2);
    let passed = false;
    const waiter = java.await().then(() => (passed = true));
    await untilSubscribed();
    await node.countDown();
    expect([await sides().java.getCount(), passed]).toEqual([1, false]);
    await node.countDown();
    await waiter;
  });

  test('wakes Node once for each zero, also when Java sets a new count at once', async () => {
    const { java, node } = sides();
    await java.trySetCount(1);
    for (let round = 0; round < 10; round++) {
      const waiter = node.wait();
      await untilSubscribed();
      // By the end of a later wait, this one has begun.
      await expect(node.wait({ waitMs: 20 })).rejects.toMatchObject({ code: 'LOCK_TIMEOUT' });
      expect(await java.countDownAndSet(1)).toBe(true);
      await waiter;
    }
    await java.countDown();
  });

  test('is listed while Node waits, and its channel goes after the wait', async () => {
    const { java, node } = sides();
    await java.trySetCount(1);
    const waiter = node.wait();
    await untilSubscribed();
    expect((await setting.locks.list('imp*').next()).value).toMatchObject({
      name: 'import',
      latch: { count: 1, ageMs: null, waitingClients: expect.any(Number) },
    });
    await java.countDown();
    await waiter;
    await until(async () => (await setting.channels()).length === 0, { timeoutMs: 15_000 });
  });
});
