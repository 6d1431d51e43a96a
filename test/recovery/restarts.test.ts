import { statSync, truncateSync } from 'node:fs';
import { startCluster, startQuorum, startSentinel, startSingle, until } from '../support';
import { primaryOf } from '../support/roles';
import { scenario, scenariosOn } from '../support/scenario';
import { aborted, lineUp, untilWaiting } from '../support/steps';
import { BRIEF, NAME, expectToSurvive, queueBehind, recoveriesOf, untilGranting } from './steps';

const LEASES = { 'a renewed lease': undefined, 'a fixed lease': 50_000 };
// The primary is back before the Sentinels give up on it, and its replicas then copy its emptiness.
const onSentinel = scenariosOn(() => startSentinel({ downAfterMs: 30_000 }));
const onCluster = scenariosOn(() => startCluster());
const onQuorum = scenariosOn(() => startQuorum());
const restartPrimary = async ({ deployment }) => (await primaryOf(deployment, NAME)).restart();

describe('after a restart without data', () => {
  for (const [lease, leaseMs] of Object.entries(LEASES)) {
    scenario(`${lease} is kept, and waiters keep their order`, async (scene) => {
      await expectToSurvive(scene, () => scene.server.restart(), { leaseMs });
    });

    scenario(`${lease} is kept though no reset reaches its holder`, async (scene) => {
      const via = await scene.deployment.proxied();
      const restart = () => (via.proxies[0].strand(), scene.server.restart());
      await expectToSurvive(scene, restart, { leaseMs, holder: { via } });
      await via.cut();
    });
  }

  for (const [where, scenarioThere] of Object.entries({ Sentinel: onSentinel, Cluster: onCluster })) {
    scenarioThere(`a hold and its waiters are kept with ${where}`, async (scene) => {
      await expectToSurvive(scene, () => restartPrimary(scene));
    });
  }

  scenario('a body that ends before its client has noticed was alone', async (scene) => {
    const via = await scene.deployment.proxied();
    const waiter = scene.client();
    const recoveries = recoveriesOf(waiter);
    const lock = scene.client({ via }).getFairLock(NAME);
    const { enteredMeanwhile, served } = await lock.withLock(async () => {
      const { entries, served } = await lineUp([waiter.getFairLock(NAME)]);
      via.proxies[0].strand();
      await scene.server.restart();
      await until(() => entries.length + recoveries.length > 0);
      return { enteredMeanwhile: [...entries], served };
    });
    expect(enteredMeanwhile).toEqual([]);
    expect(await served).toEqual([0]);
    await via.cut();
  });

  scenario('a hold is kept through a second restart during the grace', async (scene) => {
    const restartTwice = async () => {
      await scene.server.restart();
      await until(() => scene.admin.dbsize());
      await scene.server.restart();
    };
    await expectToSurvive(scene, restartTwice, BRIEF);
  });

  scenario('a fixed lease ends when it would have', async (scene) => {
    const hold = await scene.client(BRIEF).getLock(NAME).acquire({ leaseMs: 7000 });
    const other = scene.client(BRIEF);
    await untilGranting(other);
    const endsAt = performance.now() + 7000;
    await scene.server.restart();
    await untilGranting(other);
    const mostLeftMs = endsAt - performance.now();
    const leftMs = await other.getLock(NAME).remainingLeaseMs();
    expect(leftMs).toBeGreaterThan(0);
    // The time that the request to write it back was under way is added to it.
    expect(leftMs).toBeLessThan(mostLeftMs + 500);
    expect(await other.getLock(NAME).withLock(() => hold.signal.aborted)).toBe(true);
  });

  /** Holds one lock of each kind, and expects the same holders, and no room for others, after the fault. */
  const expectEveryKindKept = (options, fault) => async (scene) => {
    const [holder, other] = [scene.client(options), scene.client(options)];
    const kinds = (locks) => ({
      plain: locks.getLock(`${NAME}plain`),
      fixed: locks.getLock(`${NAME}fixed`),
      write: locks.getReadWriteLock(`${NAME}write`).writeLock,
      read: locks.getReadWriteLock(`${NAME}read`).readLock,
      multi: locks.getMultiLock([`${NAME}first`, `${NAME}second`]),
      ...(scene.deployment.topology !== 'quorum' && {
        fair: locks.getFairLock(`${NAME}fair`),
        semaphore: locks.getSemaphore(`${NAME}semaphore`, 3),
      }),
    });
    const terms = { fixed: { leaseMs: 50_000 }, semaphore: { permits: 2 } };
    const rivals = {
      ...kinds(other),
      read: other.getReadWriteLock(`${NAME}read`).writeLock,
      downgraded: other.getReadWriteLock(`${NAME}downgraded`).writeLock,
    };
    const holds = [await kinds(holder).read.acquire()];
    for (const [kind, lock] of Object.entries(kinds(holder))) holds.push(await lock.acquire(terms[kind]));
    const { readLock, writeLock } = holder.getReadWriteLock(`${NAME}downgraded`);
    holds.push(await writeLock.withLock(() => readLock.acquire()));
    const leave = new AbortController();
    const reentry = holds[1].run(() => kinds(holder).plain.withLock(() => aborted(leave.signal)));
    await holder.once(`${NAME}once`, () => {}, { keepMs: 50_000 });

    const holders = async () => {
      const found = [];
      for await (const state of other.list(`${NAME}*`))
        for (const { token, mode, count, permits } of state.holders)
          found.push(`${state.name} ${token} ${mode} ${count} ${permits}`);
      return found.sort();
    };
    await until(async () => (await rivals.plain.inspect()).holders[0].count === 2);
    const before = await holders();

    await fault(scene);
    await untilGranting(other);

    const entered = [];
    for (const [kind, lock] of Object.entries(rivals))
      await lock.tryWithLock(() => entered.push(kind), terms[kind]);
    await other.once(`${NAME}once`, () => entered.push('once'), { keepMs: 1 });
    expect(entered).toEqual([]);
    expect(await holders()).toEqual(before);
    leave.abort();
    await reentry;
    await Promise.all(holds.map((hold) => hold.release()));
    expect(await other.getLock(`${NAME}once`).forceUnlock()).toBe(true);
  };

  scenario('every kind of hold is kept on one server', expectEveryKindKept(BRIEF, restartPrimary));
  onSentinel('every kind of hold is kept with Sentinel', expectEveryKindKept({}, restartPrimary));
  onCluster('every kind of hold is kept with Cluster', expectEveryKindKept({}, restartPrimary));
  onQuorum(
    'every kind of hold is kept when all servers of a quorum restart',
    expectEveryKindKept(BRIEF, ({ deployment }) => Promise.all(deployment.servers.map((s) => s.restart()))),
  );

  onQuorum('a hold on a bare majority is kept when one of its servers restarts', async (scene) => {
    const [first, , third] = scene.deployment.servers;
    const via = await scene.deployment.proxied();
    await via.proxyOf(third).refuse();
    const hold = await scene
      .client({ ...BRIEF, via })
      .getLock(NAME)
      .acquire();
    const other = scene.client(BRIEF);
    await untilGranting(other);
    const lock = other.getLock(NAME);
    let entered = false;
    const served = lock.withLock(() => (entered = true));
    await untilWaiting(lock, 1);
    await first.restart();
    await until(async () => entered || hold.signal.aborted || (await first.admin.exists(`lock:${NAME}`)));
    await hold.extend(BRIEF.watchdogMs).catch(() => {});
    expect({ entered, loss: hold.signal.reason?.reason }).toEqual({ entered: false, loss: undefined });
    await hold.release();
    await served;
  });
});

describe('after a restart from data that still has a released hold', () => {
  const withAof = scenariosOn(() =>
    startSingle({ args: ['--appendonly', 'yes', '--appendfsync', 'always'] }),
  );

  /** Each notes the present state, and gives the function that sets a dead server back to it. */
  const snapshot = async (server) => {
    await server.admin.save();
    return () => {};
  };
  const cutAof = async (server) => {
    const { size } = statSync(server.appendOnlyFile);
    // In the middle of a command.
    return () => truncateSync(server.appendOnlyFile, size + 5);
  };

  for (const [data, [scenarioThere, remember]] of Object.entries({
    'a snapshot': [scenario, snapshot],
    'a cut AOF': [withAof, cutAof],
  })) {
    for (const queued of [false, true]) {
      const when = queued ? 'while it waited' : 'before it came';
      scenarioThere(`the real holder stays, with ${data} from ${when}`, async (scene) => {
        const released = await scene.client().getFairLock(NAME).acquire();
        const lock = scene.client().getFairLock(NAME);
        const waiting = queued ? lock.acquire() : undefined;
        await untilWaiting(lock, queued ? 1 : 0);
        const setBack = await remember(scene.server);
        await released.release();
        const { expectHoldAndOrderKept } = await queueBehind(scene, await (waiting ?? lock.acquire()));

        await scene.server.kill();
        setBack();
        await scene.server.start({ keepData: true });
        await expectHoldAndOrderKept();
      });
    }
  }

  scenario("the order is kept when a snapshot has only the first of a client's waiters", async (scene) => {
    const hold = await scene.client(BRIEF).getFairLock(NAME).acquire();
    const clients = [scene.client(BRIEF), scene.client(BRIEF)];
    const [one, other] = clients.map((locks) => locks.getFairLock(NAME));
    const entries = [];
    const calls: Promise<unknown>[] = [];
    for (const [place, lock] of [one, one, other].entries()) {
      calls.push(lock.withLock(() => entries.push(place)));
      await untilWaiting(lock, place + 1);
      if (place === 0) await scene.admin.save();
    }

    await scene.server.kill();
    await scene.server.start({ keepData: true });
    await untilGranting(clients[0]);
    await hold.release();
    await Promise.all(calls);
    expect(entries).toEqual([0, 1, 2]);
  });
});

scenario(
  'a client that starts while Redis is down does not get in before the holder is back',
  async (scene) => {
    const via = await scene.deployment.proxied();
    const hold = await scene
      .client({ ...BRIEF, via })
      .getLock(NAME)
      .acquire();
    await via.refuse();
    await scene.server.kill();
    const lock = scene.client(BRIEF).getLock(NAME);
    await expect(lock.acquire({ waitMs: 1 })).rejects.toMatchObject({ code: 'LOCK_UNAVAILABLE' });
    let entered = false;
    const served = lock.withLock(() => (entered = true));
    await scene.server.start();
    // The newcomer wins the race to connect.
    await until(async () => entered || (await scene.admin.client('LIST')).includes('name=redis-baton'));
    await via.heal();
    await until(async () => entered || (await scene.admin.exists(`lock:${NAME}`)));
    await hold.extend(1).catch(() => {});
    expect({ entered, loss: hold.signal.reason?.reason }).toEqual({ entered: false, loss: undefined });
    await hold.release();
    await served;
  },
);
