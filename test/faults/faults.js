// The faults. Three lanes inject them at the same time: into processes, into the network, into servers.
//
// `inject` resolves when the fault is over, with false if it found nothing to hit. `effects` is all that
// the checks may excuse:
//   absence   a waiter may be passed over
//   delay     a renewal may be held up
//   amnesia   a server forgets its locks
const { setTimeout: sleep } = require('node:timers/promises');
const { until } = require('../support');
const { HASH_TAGS, WATCHDOG_MS } = require('./resources');

const OUTAGE = ['absence', 'delay'];
const SCRIPT = /evalsha/i;
const TRAP_MS = 500;

/** As often shorter than a lease as longer. */
const someTime = (random) => random.between(20, (random.chance(0.5) ? 0.5 : 1.8) * WATCHDOG_MS);

const subscribersOf = ({ route }) =>
  route.proxies.flatMap(({ tunnels }) => [...tunnels].filter((tunnel) => tunnel.subscriber));

/** An outage lasts until the client listens again. One that never does is left to the check for progress. */
async function resubscribed(place, { topology, servers }, before = []) {
  const wanted = topology === 'quorum' ? servers.length : 1;
  const isBack = () => subscribersOf(place).filter((tunnel) => !before.includes(tunnel)).length >= wanted;
  await until(isBack, { timeoutMs: 3000 }).catch(() => {});
}

async function sprung(trap, route) {
  const result = await Promise.race([trap.then((value) => value ?? true), sleep(TRAP_MS, false)]);
  await route.heal();
  return result;
}

const outage = (begin) => ({
  effects: OUTAGE,
  async inject({ place, random, deployment }) {
    // On one server's path, or on all.
    const path = random.chance(0.3) ? random.pick(place.route.proxies) : place.route;
    await begin(path);
    await sleep(someTime(random));
    await path.heal();
    // A connection that was given up in the meantime closes only now.
    await sleep(50);
    await resubscribed(place, deployment);
  },
});

const cut = (method, effects) => ({
  effects,
  async inject({ place, deployment }) {
    const before = subscribersOf(place);
    await place.route[method]();
    await resubscribed(place, deployment, before);
    return before.length > 0;
  },
});

// A worker is always holder and waiter at once. It records its own pauses, so these need no excuse.
const PROCESS = {
  SIGKILL: {
    async inject({ place }) {
      await place.kill();
      await place.start();
    },
  },
  SIGSTOP: {
    async inject({ place, random }) {
      place.child.freeze();
      // Now and then for longer than a waiter's place is kept.
      await sleep(random.chance(0.05) ? 5500 : someTime(random));
      place.child.thaw();
    },
  },
  'blocked event loop': { inject: ({ place, random }) => place.call('block', someTime(random)) },
};

const NETWORK = {
  'lost reply': {
    effects: ['delay'],
    inject: ({ place: { route } }) => sprung(route.loseNextReply(SCRIPT), route),
  },
  'late duplicate': {
    effects: ['delay'],
    async inject({ place: { route }, random, later }) {
      const delayMs = someTime(random);
      const trap = route.holdNextRequest(SCRIPT);
      void trap.then((held) => later(sleep(delayMs).then(held.deliver)));
      return Boolean(await sprung(trap, route));
    },
  },
  'black hole': outage((path) => path.blackHole()),
  'deaf subscriber': { ...outage((path) => path.blackHole({ subscribersOnly: true })), effects: ['absence'] },
  'refused connections': outage((path) => path.refuse()),
  'subscriber cut': cut('cutSubscribers', ['absence']),
  'connection cut': cut('cut', OUTAGE),
};

const serverFault = (inject, effects = OUTAGE) => ({
  effects,
  restMs: 6000,
  async inject(scene) {
    await inject(scene);
    await scene.deployment.healthy();
    await Promise.all(scene.fleet.map((place) => resubscribed(place, scene.deployment)));
  },
});

const restart =
  (keepData) =>
  async ({ deployment, random }) => {
    const server = random.pick(deployment.servers);
    await server.kill();
    await sleep(someTime(random) / 2);
    await server.start({ keepData });
  };

const failover = (crash) =>
  serverFault(async ({ deployment, random }) => {
    const primary = random.pick(await deployment.primaries());
    const which = deployment.topology === 'cluster' ? [primary] : [];
    const { from } = await deployment.failover(...which, { crash });
    await deployment.rejoin(from);
  });

const ANY_SERVER = {
  'SCRIPT FLUSH': {
    async inject({ deployment }) {
      await Promise.all(deployment.servers.map(({ admin }) => admin.script('FLUSH')));
    },
  },
  'frozen server': serverFault(async ({ deployment, random }) => {
    const server = random.pick(await deployment.primaries());
    server.freeze();
    await sleep(someTime(random) / 2);
    server.thaw();
  }),
};

const UNREPLICATED = {
  ...ANY_SERVER,
  restart: serverFault(restart(true)),
  'restart without data': serverFault(restart(false), [...OUTAGE, 'amnesia']),
};

const REPLICATED = {
  ...ANY_SERVER,
  'failover by crash': failover(true),
  'failover by command': failover(false),
  // The old primary wakes up unaware, with requests in its sockets.
  'failover by freeze': serverFault(async ({ deployment, random }) => {
    const primaries = await deployment.primaries();
    const primary = random.pick(primaries);
    primary.freeze();
    await until(async () => (await deployment.primaries()).length === primaries.length, {
      timeoutMs: 45_000,
      intervalMs: 25,
    });
    primary.thaw();
    await sleep(someTime(random));
    await deployment.rejoin(primary);
  }),
  'replica restart': serverFault(async ({ deployment, random }) => {
    const primaries = await deployment.primaries();
    await random.pick(deployment.servers.filter((server) => !primaries.includes(server))).restart();
  }),
};

const resharding = serverFault(async ({ deployment, random }) => {
  const move = await deployment.beginMigration(await deployment.slotOf(random.pick(HASH_TAGS)));
  await move.moveKeys(random.between(1, 10));
  await sleep(someTime(random) / 2);
  await move.finish();
});

const SERVER = {
  single: UNREPLICATED,
  sentinel: REPLICATED,
  cluster: { ...REPLICATED, resharding },
  quorum: UNREPLICATED,
};

/** `restMs`: the longest pause after a fault, unless the fault has its own. */
const lanesFor = (topology) => [
  { faults: PROCESS, restMs: 1200, hitsOneWorker: true },
  { faults: NETWORK, restMs: 300, hitsOneWorker: true },
  { faults: SERVER[topology], restMs: 300, hitsOneWorker: false },
];

module.exports = { lanesFor };
