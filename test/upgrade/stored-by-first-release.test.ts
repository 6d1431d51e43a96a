// Leases and kept names outlast their process, so what 0.1.0 left in Redis must be read whole and respected.
// Its process is killed or frozen before this code looks.
import { hostname } from 'node:os';
import { startDeployment, until } from '../support';
import { scenariosOn } from '../support/scenario';
import { failureOf, range } from '../support/steps';
import { advanceCounters, withSides } from './sides';
import { expectRising, holdersSeenBy, queue } from './steps';

const LONG = { leaseMs: 600_000 };

const partyOf = ({ pid, label }) => ({ name: 'a', host: hostname(), pid, label });

describe.each(['single', 'cluster', 'quorum'])('%s', (topology) => {
  const scenario = (title, body) =>
    scenariosOn(() => startDeployment(topology))(
      title,
      withSides(async (scene, start) => {
        const [old, current] = await Promise.all([start('0.1.0'), start('current')]);
        await body({ old, current, deployment: scene.deployment });
      }),
    );

  scenario('a hold shows whole, and keeps callers out until it is forced free', async ({ old, current }) => {
    const hold = await old.nest(['fair', 'relay']);
    await until(async () => (await old.inspect('fair')).holders[0].count === 2);
    await old.child.kill();

    expect((await current.inspect('fair')).holders).toMatchObject([
      { ...partyOf(old), mode: 'exclusive', token: hold.token, count: 2 },
    ]);
    expect(await current.list()).toEqual(['a']);
    for (const kind of ['fair', 'relay', 'multi']) expect(await current.isBusy(kind)).toBe(true);
    const [next] = await queue(current, [[current, 'fair']]);
    expect(await current.forceUnlock('fair')).toBe(true);
    expectRising([hold.token, (await next).token]);
    await current.release(await next);
  });

  scenario('a hold passes on when its lease ends, and no sooner', async ({ old, current }) => {
    const leaseMs = 3000;
    const askedAt = Date.now();
    const hold = await old.acquire('fair', { leaseMs });
    await old.child.kill();

    const next = await current.acquire('fair');
    expect(Date.now() - askedAt).toBeGreaterThanOrEqual(leaseMs);
    expectRising([hold.token, next.token]);
    await current.release(next);
  });

  scenario('a reader lets readers in, and keeps a writer out', async ({ old, current }) => {
    const hold = await old.acquire('read', LONG);
    await old.child.kill();

    await current.release(await current.acquire('read'));
    const { holders } = await current.inspect('read');
    expect(holders).toMatchObject([{ ...partyOf(old), mode: 'shared', token: hold.token }]);
    expect(holders[0].leaseLeftMs).toBeGreaterThan(LONG.leaseMs / 2);
    expect(await current.isBusy('write')).toBe(true);
    expect(await current.forceUnlock('read')).toBe(true);
  });

  scenario('a name that once keeps is not run again', async ({ old, current }) => {
    expect(await old.once(600_000)).toMatchObject({ ran: true });
    await old.child.kill();

    expect(await current.once(1)).toEqual({ ran: false });
    expect(await current.forceUnlock('fair')).toBe(true);
    expect(await current.once(1)).toEqual({ ran: true, value: 'done' });
  });

  scenario('tokens go on from its counter', async ({ old, current, deployment }) => {
    await old.release(await old.acquire('fair'));
    await advanceCounters(deployment);
    const last = await old.acquire('fair');
    await old.release(last);
    await old.child.kill();

    const next = await current.acquire('fair');
    expectRising([last.token, next.token]);
    await current.release(next);
  });

  scenario('a queue shows whole, and holds up a newcomer only until it lapses', async ({ old, current }) => {
    const hold = await current.acquire('fair');
    // On a quorum, a process has one ticket for all its callers.
    const callers = range(topology === 'quorum' ? 1 : 2);
    await queue(
      old,
      callers.map(() => [old, 'fair', LONG]),
    );
    // Frozen, since the tickets of a process that is known to be dead are passed over.
    old.child.freeze();

    const waiter = { ...partyOf(old), mode: 'exclusive' };
    expect((await current.inspect('fair')).waiters).toMatchObject(callers.map(() => waiter));
    const next = current.acquire('fair');
    await current.release(hold);
    // A quorum promises no order.
    if (topology !== 'quorum') expect(await holdersSeenBy(current)).toEqual([old.pid]);
    expectRising([hold.token, (await next).token]);
    await current.release(await next);
  });

  // A quorum has no semaphores.
  if (topology === 'quorum') return;

  scenario('permits still count', async ({ old, current }) => {
    await old.acquire('semaphore', { ...LONG, permits: 2 });
    await old.child.kill();

    expect((await current.inspect('semaphore')).holders).toMatchObject([
      { ...partyOf(old), mode: 'permits', permits: 2, capacity: 3 },
    ]);
    expect(await current.isBusy('semaphore', { permits: 2 })).toBe(true);
    expect(await current.isBusy('semaphore')).toBe(false);
    expect(await current.availablePermits()).toBe(1);
    expect(await failureOf(current.isBusy('fair'))).toMatchObject({ code: 'LOCK_USAGE' });
    expect(await current.forceUnlock('semaphore')).toBe(true);
  });
});
