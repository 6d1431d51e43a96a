import { until } from '../support';
import { scenario } from '../support/scenario';
import { outlastLease, untilSubscribed, untilWaiting } from '../support/steps';

/** As a firewall does: the open connections go silent, and new ones work. */
function forgetConnections(proxy) {
  const forgotten = new Set(proxy.tunnels);
  proxy.swallows = (tunnel) => forgotten.has(tunnel);
}

async function idleClient(scene, idleMs) {
  const route = await scene.deployment.proxied();
  const lock = scene.client({ via: route }).getFairLock('a');
  await lock.withLock(() => untilSubscribed(scene.admin, 1));
  await outlastLease(scene.admin, idleMs);
  return { lock, proxy: route.proxies[0] };
}

scenario('a short wait is served though a firewall has forgotten the connection', async (scene) => {
  const { lock, proxy } = await idleClient(scene, 500);
  forgetConnections(proxy);
  expect(await lock.withLock(() => 'ran', { waitMs: 1000 })).toBe('ran');
  await proxy.heal();
});

scenario('a waiter is woken by message though a firewall has forgotten the subscriber', async (scene) => {
  const { lock, proxy } = await idleClient(scene, 2000);
  const rival = scene.client().getFairLock('a');
  const hold = await rival.acquire();
  forgetConnections(proxy);
  // This ends before the first heartbeat.
  const visit = lock.withLock(() => 'ran', { waitMs: 1900 });
  await Promise.race([visit, untilWaiting(rival, 1)]);
  await hold.release();
  expect(await visit).toBe('ran');
  await proxy.heal();
});

scenario('a server that is only slow keeps its connection', async (scene) => {
  const { lock, proxy } = await idleClient(scene, 500);
  const before = [...proxy.tunnels];
  scene.server.freeze();
  const answer = lock.isLocked();
  await until(() => proxy.tunnels.size > before.length);
  scene.server.thaw();
  expect(await answer).toBe(false);
  await until(() => proxy.tunnels.size === before.length);
  expect(before.filter((tunnel) => !proxy.tunnels.has(tunnel))).toHaveLength(0);
});
