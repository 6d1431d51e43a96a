import net from 'node:net';
import { AbstractConnector } from 'ioredis';
import { startReplicated, startServer, startSingle, until } from '../support';
import { whileReloading } from '../support/mishaps';
import { scenariosOn } from '../support/scenario';
import { aborted, failureOf, lineUp, outlastLease, useEverything } from '../support/steps';

/** A replica counts only once it has acknowledged something. */
async function startAcknowledged(options?) {
  const deployment = await startReplicated(options);
  const { admin } = deployment.primary;
  await admin.publish('anything', 'that is replicated');
  await until(async () => !(await admin.info('replication')).includes(',offset=0,'));
  return deployment;
}

const scenario = scenariosOn(() => startAcknowledged());
const UNCONFIRMED = { code: 'LOCK_UNAVAILABLE', message: expect.stringMatching(/replicas confirmed/) };
// A lock that is left behind with this lease fails the leak check.
const impatient = { unavailableMs: 2500, watchdogMs: 600_000 };

scenario('with a frozen replica, a renewal does not count', async (scene) => {
  const hold = await scene.client({ watchdogMs: 3000 }).getLock('a').acquire();
  scene.deployment.replicas[0].freeze();
  expect(await aborted(hold.signal)).toMatchObject({
    reason: 'expired',
    cause: { message: expect.stringContaining('0 of 1 required replicas') },
  });
  await expect(hold.release()).rejects.toMatchObject({ code: 'LOCK_LOST' });
});

scenario('with a frozen replica, an acquire fails and leaves no hold', async (scene) => {
  const lock = scene.client(impatient).getLock('a');
  scene.deployment.replicas[0].freeze();
  expect(await failureOf(lock.acquire())).toMatchObject(UNCONFIRMED);
  await until(async () => !(await scene.admin.exists('lock:a')), { timeoutMs: 5000 });
  scene.deployment.replicas[0].thaw();
  await lock.withLock(() => {});
});

for (const whose of ['another', 'the same']) {
  scenario(`with a frozen replica, a hand-over from ${whose} client is undone`, async (scene) => {
    const waiter = scene.client({ unavailableMs: 3000, watchdogMs: 3000 });
    const holder = whose === 'another' ? scene.client() : waiter;
    const hold = await holder.getFairLock('a').acquire({ leaseMs: 60_000 });
    const { entries, served } = await lineUp([waiter.getFairLock('a')]);
    scene.deployment.replicas[0].freeze();
    await hold.release();
    expect(await failureOf(served)).toMatchObject(UNCONFIRMED);
    expect(entries).toEqual([]);
  });
}

scenario('a replica has every hold before its body starts', async (scene) => {
  const [replica] = scene.deployment.replicas;
  const clients = [scene.client(), scene.client()];
  const visit = (locks) =>
    locks.getFairLock('a').withLock(async ({ token }) => {
      expect(await replica.admin.hkeys('lock:a')).toEqual([expect.stringContaining(` ${token} `)]);
    });
  await Promise.all([...clients, ...clients, ...clients].map(visit));
  await useEverything(...clients);
  expect(scene.warnings).toEqual([]);
});

scenario('a hand-over waits for a replica that lags', async (scene) => {
  const [replica] = scene.deployment.replicas;
  const hold = await scene.client().getFairLock('a').acquire();
  const { entries, served } = await lineUp([scene.client().getFairLock('a')]);
  replica.freeze();
  await hold.release();
  await until(async () => /flags=b .*cmd=wait/.test(await scene.admin.client('LIST')));
  expect(entries).toEqual([]);
  replica.thaw();
  await served;
});

scenario('replicas: 0 asks no replica', async (scene) => {
  scene.deployment.replicas[0].freeze();
  await useEverything(scene.client({ replicas: 0 }), scene.client({ replicas: 0 }));
  expect(await scene.admin.info('commandstats')).not.toContain('cmdstat_wait');
});

scenariosOn(() => startAcknowledged({ replicas: 2 }))(
  'locks go on with one replica of two, unless both are asked for',
  async (scene) => {
    const strict = scene.client({ ...impatient, replicas: 2 }).getLock('a');
    await strict.withLock(() => {});
    scene.deployment.replicas[0].freeze();
    await scene
      .client()
      .getLock('a')
      .withLock(() => {});
    expect((await failureOf(strict.acquire())).message).toContain('1 of 2 required replicas');
  },
);

scenario('a primary whose only replica is gone is used alone after a while', async (scene) => {
  const lock = scene.client().getLock('a');
  const hold = await lock.acquire();
  await scene.deployment.replicas[0].kill();
  await hold.extend(30_000);
  await hold.release();
  expect(await lock.withLock(() => 'entered')).toBe('entered');
});

scenariosOn(() => startAcknowledged({ replicas: 2, password: 'secret' }))(
  'a primary grants nothing while one of its replicas is promoted, though the other confirms',
  async (scene) => {
    const [promoted] = scene.deployment.replicas;
    const lock = scene.client(impatient).getLock('a');
    await lock.withLock(() => {});
    await promoted.admin.replicaof('NO', 'ONE');
    expect((await failureOf(lock.acquire())).message).toContain(`${promoted.address} has been promoted`);
    await promoted.kill();
    expect(await lock.withLock(() => 'entered')).toBe('entered');
  },
);

scenariosOn(() => startAcknowledged({ linked: true }))(
  'a primary grants nothing just after it was cut off from its only replica, which still runs',
  async (scene) => {
    const lock = scene.client(impatient).getLock('a');
    await lock.withLock(() => {});
    scene.deployment.partition([scene.server]);
    expect((await failureOf(lock.acquire())).message).toContain('a replica is cut off');
    await scene.deployment.reconnect();
    expect(await lock.withLock(() => 'entered')).toBe('entered');
  },
);

for (const [host, isAsked] of [
  ['localhost', true],
  ['redis.invalid', false],
]) {
  scenario(
    `a replica on loopback is ${isAsked ? '' : 'not '}asked if its primary is at ${host}`,
    async (scene) => {
      const [replica] = scene.deployment.replicas;
      const ports = new Set();
      /** Reaches the servers of this test under any name. */
      class Connector extends AbstractConnector {
        constructor(private options) {
          super(0);
        }
        async connect() {
          ports.add(this.options.port);
          return (this.stream = net.connect(this.options.port, scene.server.host));
        }
      }
      const lock = scene.client({ ioredis: { host, Connector } }).getLock('a');
      await lock.withLock(() => {});
      await replica.kill();
      await lock.withLock(() => {});
      expect(ports.has(replica.port)).toBe(isAsked);
    },
  );
}

scenario('a replica that joins later is asked from then on', async (scene) => {
  const [replica] = scene.deployment.replicas;
  await replica.kill();
  await until(async () => (await scene.server.info('replication')).connected_slaves === '0');
  const lock = scene.client().getLock('a');
  await lock.withLock(() => {});
  expect(await scene.admin.info('commandstats')).not.toContain('cmdstat_wait');
  await replica.start();
  await until(
    () => lock.withLock(async () => (await scene.admin.info('commandstats')).includes('cmdstat_wait')),
    { intervalMs: 100 },
  );
});

scenariosOn(() => startSingle())(
  'a replica that was seen only while it loaded is missed once promoted',
  async (scene) => {
    const { host, port } = scene.server;
    const newcomer = await startServer({ config: [`replicaof ${host} ${port}`] });
    const lock = scene.client(impatient).getLock('a');
    await whileReloading(newcomer, scene.server, () => lock.withLock(() => {}));
    await until(async () => (await newcomer.info('replication')).master_link_status === 'up');
    await newcomer.admin.replicaof('NO', 'ONE');
    expect((await failureOf(lock.acquire())).message).toContain('has been promoted');
    await newcomer.stop();
  },
);

scenario('a client that was given a replica says so', async (scene) => {
  const lock = scene.client({ redis: scene.deployment.replicas[0].url, unavailableMs: 1500 }).getLock('a');
  expect((await failureOf(lock.acquire())).message).toMatch(/read ?only/i);
});

scenariosOn(() => startAcknowledged({ config: ['rename-command WAIT ""'] }))(
  'a server without WAIT works after one warning, unless replicas were asked for',
  async (scene) => {
    const lock = scene.client().getLock('a');
    await lock.withLock(({ extend }) => extend(60_000));
    await lock.withLock(() => {});
    expect(scene.warnings).toMatchObject([
      { code: 'REPLICAS_UNKNOWN', message: expect.stringContaining('WAIT') },
    ]);

    const strict = scene.client({ ...impatient, replicas: 1 }).getLock('a');
    expect(await failureOf(strict.acquire())).toMatchObject({
      code: 'LOCK_UNAVAILABLE',
      message: expect.stringMatching(/wait/i),
    });
  },
);

scenario('a holder follows its address to the new primary when the old one is demoted', async (scene) => {
  const {
    primary,
    replicas: [successor],
  } = scene.deployment;
  const route = await scene.deployment.proxied();
  const hold = await scene.client({ via: route, replicas: 0 }).getLock('a').acquire();
  await until(() => successor.admin.exists('lock:a'));

  // As in a failover by DNS: open connections stay with the old server.
  await successor.admin.replicaof('NO', 'ONE');
  await primary.admin.replicaof(successor.host, successor.port);
  route.proxyOf(primary).target = successor;

  await hold.extend(600_000);
  expect(await successor.admin.pttl('lock:a')).toBeGreaterThan(500_000);
  await hold.release();
});

scenariosOn(() => startSingle({ config: ['repl-diskless-sync yes', 'repl-diskless-sync-delay 600'] }))(
  'a first replica is not asked while it waits for its copy',
  async (scene) => {
    await scene
      .client({ watchdogMs: 2500 })
      .getLock('a')
      .withLock(async () => {
        const newcomer = await startServer({
          config: [`replicaof ${scene.server.host} ${scene.server.port}`],
        });
        await until(async () => (await scene.admin.info('replication')).includes('state=wait_bgsave'));
        await scene
          .client(impatient)
          .getLock('b')
          .withLock(() => {});
        // Until the holder has counted the replicas again, and a lease more.
        await outlastLease(scene.admin, 5000);
        await newcomer.stop();
      });
  },
);
