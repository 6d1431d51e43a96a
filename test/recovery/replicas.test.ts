// A replica that is slow, or is no replica at all, must not stop the locks.
import { once } from 'node:events';
import net from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { startCluster, startReplicated, startSentinel, startSingle, until } from '../support';
import { whileReloading } from '../support/mishaps';
import { primaryOf, replicasOf } from '../support/roles';
import { scenariosOn } from '../support/scenario';
import { NAME, acknowledged } from './steps';

/** Longer than a client takes to count the replicas again and to give up on a missing one. */
const WATCH_MS = 6000;

/** Holds a lock. `fault` calls its argument while it is at work, which expects renewals and grants to go on. */
async function expectLocksToGoOn(scene, fault) {
  const veteran = scene.client();
  const hold = await veteran.getLock(NAME).acquire();
  await fault(async () => {
    const clients = [veteran, scene.client()];
    const endsAt = performance.now() + WATCH_MS;
    do {
      await Promise.all([
        hold.extend(30_000),
        ...clients.map((locks) => locks.getFairLock(`${NAME}free`).withLock(() => scene.admin.ping())),
      ]);
      await sleep(200);
    } while (performance.now() < endsAt);
  });
  await hold.release();
}

for (const [which, start] of Object.entries({
  'the only replica': () => startReplicated(),
  'a replica under Sentinel, beside a healthy one,': () => startSentinel(),
  "a Cluster node's replica": () => startCluster({ replicas: 1 }),
})) {
  scenariosOn(() => acknowledged(start()))(`locks go on while ${which} loads its copy`, async (scene) => {
    const primary = await primaryOf(scene.deployment, NAME);
    const [replica] = await replicasOf(scene.deployment, primary);
    await expectLocksToGoOn(scene, (expectProgress) => {
      const during = async () => {
        await expectProgress();
        expect((await replica.info('persistence')).loading).toBe('1');
      };
      return whileReloading(replica, primary, during, NAME);
    });
  });
}

/** Does what `redis-cli --replica` does: it reads the stream of writes, and never acknowledges any of it. */
async function whileListening(server, during) {
  const listener = net.connect(server.options).on('error', () => {});
  try {
    listener.write('SYNC\r\n');
    await once(listener.resume(), 'data');
    await until(async () => (await server.admin.info('replication')).includes('port=0,state=online'));
    await during();
  } finally {
    listener.destroy();
  }
}

for (const [where, start] of Object.entries({
  // With Redis's default period, nothing is replicated before the first lock is.
  'a lone server': () => startSingle({ config: ['repl-ping-replica-period 10'] }),
  'a primary under Sentinel': () => acknowledged(startSentinel()),
})) {
  scenariosOn(start)(`locks go on when redis-cli --replica attaches to ${where}`, (scene) =>
    expectLocksToGoOn(scene, (expectProgress) => whileListening(scene.server, expectProgress)),
  );

  scenariosOn(start)(`locks can be taken when redis-cli --replica already listens to ${where}`, (scene) =>
    whileListening(scene.server, () => expectLocksToGoOn(scene, (expectProgress) => expectProgress())),
  );
}

for (const [which, start] of Object.entries({
  'the only replica': startReplicated,
  'one of two replicas under Sentinel': startSentinel,
})) {
  scenariosOn(() => acknowledged(start({ linked: true })))(
    `locks go on while ${which} takes 700 ms to confirm`,
    (scene) =>
      expectLocksToGoOn(scene, (expectProgress) => {
        scene.deployment.lag(scene.deployment.servers[1], 350);
        return expectProgress();
      }),
  );
}
