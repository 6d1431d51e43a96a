// What the faults of all lanes share.
const { until } = require('../support');
const { WATCHDOG_MS } = require('./resources');

const OUTAGE = ['absence', 'delay'];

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

/** A fault of the servers is over when they have settled and the workers are back. */
const serverFault = (inject, effects = OUTAGE) => ({
  effects,
  restMs: 4000,
  async inject(scene) {
    const details = await inject(scene);
    await scene.deployment.healthy();
    await Promise.all(scene.fleet.map((place) => resubscribed(place, scene.deployment)));
    return details;
  },
});

module.exports = { OUTAGE, resubscribed, serverFault, someTime, subscribersOf };
