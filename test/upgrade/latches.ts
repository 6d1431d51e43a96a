// A latch is stored in one way with `redisson: true` and in another without, and these tests are for both.
import { until } from '../support';
import { failureOf } from '../support/steps';

const untilWaitedBy = (side, clients) =>
  until(async () => (await side.latch('inspect')).waitingClients === clients);

export function sharesLatches(bothWays) {
  bothWays(
    'both versions count one latch down, and the waiters of both pass at zero',
    async ({ one, other }) => {
      expect([await one.latch('trySetCount', 2), await other.latch('trySetCount', 5)]).toEqual([true, false]);
      const waits = [one.latch('wait'), other.latch('wait')];
      await untilWaitedBy(other, 2);
      await one.latch('countDown');
      expect(await other.latch('inspect')).toMatchObject({ count: 1, waitingClients: 2 });
      await other.latch('countDown');
      await Promise.all(waits);
      expect(await one.latch('getCount')).toBe(0);
    },
  );

  bothWays('a waiter is told when the other version deletes the latch', async ({ one, other }) => {
    await one.latch('trySetCount', 1);
    const failure = failureOf(one.latch('wait'));
    await untilWaitedBy(other, 1);
    expect(await other.latch('delete')).toBe(true);
    expect(await failure).toMatchObject({ code: 'LOCK_LOST', message: expect.stringContaining('deleted') });
  });
}
