import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { startCluster, startQuorum, startReplicated, until } from '../support';
import { scenario, scenariosOn } from '../support/scenario';
import { failureOf, lineUp, outlastLease } from '../support/steps';

const KEEP = { keepMs: 600_000 };

scenario('a release that Redis refuses for good reason is repeated all the same', async (scene) => {
  const lock = scene.client({ watchdogMs: 600_000 }).getLock('a');
  await lock.withLock(() => scene.admin.acl('SETUSER', 'default', '-evalsha', '-eval'));
  expect(scene.warningCodes).toEqual(['RELEASE_FAILED']);
  await scene.admin.acl('SETUSER', 'default', '+@all');
  await until(async () => !(await scene.admin.exists('lock:a')));
});

scenariosOn(startQuorum)(
  'a quorum that was cut off for a moment gets its releases and keeps',
  async (scene) => {
    const route = await scene.deployment.proxied();
    const locks = scene.client({ via: route });
    const hold = await locks.getLock('plain').acquire();
    let healed: Promise<void>, released: Promise<void>;
    const job = async () => {
      await route.refuse();
      released = hold.release();
      healed = outlastLease(scene.admin, 200).then(route.heal);
    };
    expect(await locks.once('job', job, KEEP)).toMatchObject({ ran: true });
    await released;
    await Promise.all([locks.close(), healed]);

    const other = scene.client();
    expect(await other.getLock('plain').isLocked()).toBe(false);
    expect(await other.getLock('job').remainingLeaseMs()).toBeGreaterThan(500_000);
    await other.getLock('job').forceUnlock();
  },
);

scenariosOn(startReplicated)('once says so if no replica confirms that the name is kept', async (scene) => {
  const replicas = scene.deployment.servers.slice(1);
  const locks = scene.client({ unavailableMs: 1000, replicas: 1 });
  const job = () => replicas.forEach((replica) => replica.freeze());
  expect(await failureOf(locks.once('job', job, KEEP))).toMatchObject({
    code: 'LOCK_UNAVAILABLE',
    message: expect.stringContaining('its job has run, but the name could not be kept'),
  });
  for (const replica of replicas) replica.thaw();
  await until(() => locks.getLock('job').forceUnlock());
});

scenario('once does not report success while Redis is away', async (scene) => {
  const route = await scene.deployment.proxied();
  const locks = scene.client({ via: route, unavailableMs: 200 });
  await expect(locks.once('job', () => route.refuse(), KEEP)).rejects.toThrow('may run again');
  await route.heal();
  await until(async () => (await scene.admin.pttl('lock:job')) > 500_000);
  await scene.admin.del('lock:job');
});

scenario('a holder and its waiters ride out a Redis that cannot save', async (scene) => {
  const { admin, server } = scene;
  const hold = await scene.client({ watchdogMs: 600_000 }).getFairLock('a').acquire();
  const { served } = await lineUp([scene.client().getFairLock('a')]);
  // A snapshot cannot be renamed over a folder.
  mkdirSync(join((await admin.config('GET', 'dir'))[1], 'dump.rdb'));
  await admin.config('SET', 'save', '3600 1');
  await admin.bgsave();
  await until(async () => (await server.info('persistence')).rdb_last_bgsave_status === 'err');
  const released = hold.release();
  // The queue lapses only if the waiter's heartbeats have been refused too.
  await until(async () => !(await admin.exists('lock:~baton:a:queue')));
  await admin.config('SET', 'save', '');
  await released;
  expect(await served).toEqual([0]);
});

scenariosOn(startCluster)(
  'a release in a migrating slot is repeated until the slot has settled',
  async (scene) => {
    const lock = scene.client({ watchdogMs: 600_000, unavailableMs: 500 }).getFairLock('a');
    const hold = await lock.acquire();
    const { served } = await lineUp([scene.client().getFairLock('a')]);
    const primaries = await scene.deployment.primaries();
    const counts = await Promise.all(primaries.map(({ admin }) => admin.dbsize()));
    const [source, target] = [primaries[counts.findIndex(Boolean)], primaries[counts.indexOf(0)]];
    const slot = await source.admin.cluster('KEYSLOT', 'lock:a');
    await source.admin.cluster('SETSLOT', slot, 'MIGRATING', await target.admin.cluster('MYID'));
    await hold.release();
    await source.admin.cluster('SETSLOT', slot, 'STABLE');
    expect(await served).toEqual([0]);
  },
);
