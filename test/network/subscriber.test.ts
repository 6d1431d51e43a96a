import { AsyncLocalStorage } from 'node:async_hooks';
import { once } from 'node:events';
import { until } from '../support';
import { scenario } from '../support/scenario';
import {
  expectBeforeFirstHeartbeat,
  expectWakeUpsByMessage,
  lineUp,
  untilSubscribed,
  untilWaiting,
} from '../support/steps';

const expectPromptEntry = (scene, missMessage) =>
  expectBeforeFirstHeartbeat(async () => {
    const route = await scene.deployment.proxied();
    const [holder, waiter] = [scene.client(), scene.client({ via: route })];
    const hold = await holder.getFairLock('a').acquire();
    const { served } = await missMessage({ route, hold, queue: () => lineUp([waiter.getFairLock('a')]) });
    await served;
    await Promise.all([holder.close(), waiter.close()]);
  });

scenario('a release before the subscription has arrived is not missed', (scene) =>
  expectPromptEntry(scene, async ({ route, hold, queue }) => {
    await route.blackHole({ subscribersOnly: true });
    const line = await queue();
    await hold.release();
    await route.heal();
    return line;
  }),
);

scenario('a release while the subscriber reconnects is not missed', (scene) =>
  expectPromptEntry(scene, async ({ route, hold, queue }) => {
    const line = await queue();
    await untilSubscribed(scene.admin, 2);
    await route.blackHole({ subscribersOnly: true });
    await route.cutSubscribers();
    await hold.release();
    await route.heal();
    return line;
  }),
);

scenario('the heartbeat finds a grant whose message never comes', async (scene) => {
  const route = await scene.deployment.proxied();
  const hold = await scene.client().getFairLock('a').acquire();
  const lock = scene.client({ via: route }).getFairLock('a');
  const { served } = await lineUp([lock, lock]);
  await untilSubscribed(scene.admin, 2);
  await route.blackHole({ subscribersOnly: true });
  await hold.release();
  expect(await served).toEqual([0, 1]);
  await route.heal();
});

scenario('a subscriber that has silently died is replaced while a caller waits', async (scene) => {
  const route = await scene.deployment.proxied();
  const [holder, waiter] = [scene.client(), scene.client({ via: route })];
  const hold = await holder.getFairLock('a').acquire();
  const { served } = await lineUp([waiter.getFairLock('a')]);
  await untilSubscribed(scene.admin, 2);

  const [proxy] = route.proxies;
  const dead = [...proxy.tunnels].find(({ subscriber }) => subscriber);
  proxy.swallows = (tunnel) => tunnel === dead;
  await until(() => [...proxy.tunnels].some((tunnel) => tunnel.subscriber && tunnel !== dead));
  await hold.release();
  await served;
  await expectWakeUpsByMessage(holder, waiter);
  await route.heal();
});

scenario("text on a client's channel that is no notice does no harm", async (scene) => {
  const [one, other] = [scene.client(), scene.client()];
  await expectWakeUpsByMessage(one, other);
  for (const channel of await scene.admin.pubsub('CHANNELS')) {
    for (const text of ['', 'hello', 'null', '{}', '[]', '[1,2]', '["news","lock:a"]']) {
      expect(await scene.admin.publish(channel, text)).toBe(1);
    }
  }
  await expectWakeUpsByMessage(one, other);
});

scenario('a notice with a missing, mistyped or foreign part is ignored', async (scene) => {
  const [holder, waiter] = [scene.client(), scene.client()];
  const hold = await holder.getFairLock('a').acquire();
  const { entries, served } = await lineUp([waiter.getFairLock('a')]);
  await untilSubscribed(scene.admin, 2);
  const { holders, waiters } = await holder.getFairLock('a').inspect();
  const [token, expires] = [`${hold.token + 1}`, '9000000'];

  for (const { id } of [...holders, ...waiters]) {
    const [client, sequence] = id.split(':');
    const foreignId = `${'x'.repeat(client.length)}:${sequence}`;
    const notices = [
      ...['granted', 'evicted', 'wake', 'unsettled', 'mute', 'toString'].map((type) => [type, 'lock:a']),
      ['granted', 'lock:a', 5, token, expires, true],
      ['granted', 'lock:a', id, 'soon', expires, true],
      ['granted', 'lock:a', id, token, null, true],
      ['granted', 'lock:a', foreignId, token, expires, true],
      ['granted', 'other:a', id, token, expires, true],
      ['evicted', 'lock:a', null, token],
      ['evicted', 'lock:a', foreignId, token],
      ['wake', 'lock:a', 'soon'],
    ];
    for (const notice of notices)
      expect(await scene.admin.publish(`lock:~baton:${client}`, JSON.stringify(notice))).toBe(1);
  }
  // These messages come after those, on the same connections.
  await expectWakeUpsByMessage(holder, waiter);
  expect([entries, hold.signal.aborted]).toEqual([[], false]);
  expect(scene.warningCodes).not.toContain('NO_CHANNEL_ACCESS');
  await hold.release();
  expect(await served).toEqual([0]);
});

scenario("listeners have no caller's context, and a woken waiter has its own", async (scene) => {
  const storage = new AsyncLocalStorage();
  const locks = scene.client();
  const lock = locks.getFairLock('a');
  const rival = scene.client().getFairLock('a');
  const seen = [];
  for (const event of ['waiting', 'acquired', 'released', 'lost']) {
    locks.on(event, () => seen.push([event, storage.getStore(), lock.isHeldByCurrentOwner()]));
  }
  // This call opens the connections.
  await storage.run('first', () => lock.withLock(() => {}));

  const hold = await rival.acquire();
  const woken = storage.run('second', () => lock.withLock(() => storage.getStore()));
  await untilWaiting(rival, 1);
  await hold.release();
  expect(await woken).toBe('second');

  await storage.run('third', () => lock.acquire());
  await Promise.all([once(locks, 'lost'), rival.forceUnlock()]);
  expect(new Set(seen.map(([event]) => event)).size).toBe(4);
  expect(seen.filter(([, context, held]) => context !== undefined || held)).toEqual([]);
});
