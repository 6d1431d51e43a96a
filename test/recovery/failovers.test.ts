import { startCluster, startReplicated, startSentinel, until } from '../support';
import { repoint } from '../support/mishaps';
import { primaryOf, replicasOf } from '../support/roles';
import { scenariosOn } from '../support/scenario';
import { failureOf } from '../support/steps';
import {
  BRIEF,
  KEY,
  NAME,
  acknowledged,
  expectToSurvive,
  queueBehind,
  untilGranting,
  wasToldBeforeEntry,
} from './steps';

const NO_WAIT = { config: ['rename-command WAIT ""'] };
const on = (start, options = {}) => scenariosOn(() => acknowledged(start({ linked: true, ...options })));
/** A partition lasts a whole default lease. */
const PARTITION_TIMEOUT_MS = 120_000;

describe('when a primary is cut off together with a replica and a holder', () => {
  /** @param companions Those that stay with the primary, besides one replica. */
  const expectToldFirst = (companions) => async (scene) => {
    const { deployment } = scene;
    const primary = await primaryOf(deployment, NAME);
    const side = [primary, (await replicasOf(deployment, primary))[0], ...companions(deployment)];
    const rest = [...deployment.servers, ...deployment.sentinels].filter((server) => !side.includes(server));
    const [near, far] = [await deployment.proxied(), await deployment.proxied()];
    const [inside, outside] = [scene.client({ via: near }), scene.client({ via: far })];
    const early = await inside.getLock(NAME).acquire();
    await untilGranting(outside);

    deployment.partition(side);
    for (const server of rest) near.proxyOf(server).blackHole();
    for (const server of side) far.proxyOf(server).blackHole();

    // The side that is cut off may refuse this. If it grants it, that hold counts too.
    const late = inside.getLock(`${NAME}late`).acquire();
    const told = await Promise.all([
      wasToldBeforeEntry(early, outside.getLock(NAME)),
      late.then(
        (hold) => wasToldBeforeEntry(hold, outside.getLock(`${NAME}late`)),
        (error) => error.code === 'LOCK_UNAVAILABLE',
      ),
    ]);
    expect({ early: told[0], late: told[1] }).toEqual({ early: true, late: true });
    await Promise.all(side.map((server) => server.kill()));
    await Promise.all([near.cut(), far.cut()]);
  };

  on(startSentinel)(
    'the holder is told before the other side of the Sentinels lets anybody in',
    expectToldFirst(({ sentinels }) => [sentinels[0]]),
    PARTITION_TIMEOUT_MS,
  );

  // Longer than a round of the watchdog, as Redis's default is, so that the old primary takes a renewal.
  on(startCluster, { replicas: 2, nodeTimeoutMs: 6000 })(
    'the holder is told before the other side of the Cluster lets anybody in',
    expectToldFirst(() => []),
    PARTITION_TIMEOUT_MS,
  );
});

describe('after a failover to a replica that missed the grant', () => {
  /** Keeps the grant from some replicas, lets `failOver` replace the primary, and expects that all is as before. */
  const expectKept = (pickLaggards, failOver) => async (scene) => {
    const { deployment } = scene;
    const primary = await primaryOf(deployment, NAME);
    const laggards = pickLaggards(await replicasOf(deployment, primary));
    const via = await deployment.proxied();
    deployment.partition([primary], laggards);
    const hold = await scene.client({ via }).getFairLock(NAME).acquire();
    const { recoveries, expectHoldAndOrderKept } = await queueBehind(scene, hold, { via });
    for (const { admin } of laggards) expect(await admin.keys(KEY)).toEqual([]);

    await failOver({ deployment, primary, laggards, via });
    await expectHoldAndOrderKept();
    expect(recoveries).toMatchObject([{ reason: 'failover' }]);
  };
  const byHand = async ({ primary, laggards: [successor], via }) => {
    await primary.kill();
    await successor.admin.replicaof('NO', 'ONE');
    repoint(via, primary, successor);
  };
  const byCrash = async ({ deployment, primary, laggards }) => {
    await primary.kill();
    await until(async () => (await deployment.primaries()).some((server) => laggards.includes(server)));
  };
  const all = (replicas) => replicas;

  on(startReplicated, { replicas: 2 })(
    'the hold and its waiters are kept if one of two replicas lagged',
    expectKept(([first]) => [first], byHand),
  );
  on(startReplicated, NO_WAIT)('they are kept if WAIT is refused', expectKept(all, byHand));
  on(startSentinel, NO_WAIT)('they are kept with Sentinel if WAIT is refused', expectKept(all, byCrash));
  on(startCluster, { replicas: 1, ...NO_WAIT })(
    'they are kept with Cluster if WAIT is refused',
    expectKept(all, byCrash),
  );
});

describe('when the only replica is promoted by hand, and a holder stays with the old primary', () => {
  const scenario = scenariosOn(() => acknowledged(startReplicated()));

  async function promote({ deployment }) {
    const [successor] = deployment.replicas;
    await successor.admin.replicaof('NO', 'ONE');
    return successor;
  }

  scenario('the old primary grants nothing', async (scene) => {
    const locks = scene.client();
    await locks.getLock(NAME).acquire();
    await promote(scene);
    const outcome = locks.getLock(`${NAME}free`).withLock(() => 'granted');
    expect(await outcome.catch(({ code }) => code)).toBe('LOCK_UNAVAILABLE');
    // The hold is still in both servers.
    await Promise.all(scene.deployment.servers.map((server) => server.kill()));
  });

  scenario('the holder is told before anybody enters on the new primary', async (scene) => {
    // Long enough to outlast the pause that a missing replica causes.
    const options = { watchdogMs: 9000 };
    const hold = await scene.client(options).getLock(NAME).acquire();
    const { url } = await promote(scene);
    expect(await wasToldBeforeEntry(hold, scene.client({ ...options, redis: url }).getLock(NAME))).toBe(true);
    expect(await failureOf(hold.release())).toMatchObject({ code: 'LOCK_LOST' });
    await scene.server.kill();
  });
});

scenariosOn(() => acknowledged(startSentinel()))(
  'a failover to a replica that has everything keeps the hold and its waiters',
  async (scene) => {
    await expectToSurvive(scene, () => scene.deployment.failover(), { watchdogMs: 3 * BRIEF.watchdogMs });
  },
);
