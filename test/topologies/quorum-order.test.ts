import { startQuorum, until } from '../support';
import { scenariosOn } from '../support/scenario';
import { range } from '../support/steps';

const scenario = scenariosOn(() => startQuorum());

const queuedOn = (servers, count) =>
  until(async () => {
    const counts = await Promise.all(servers.map(({ admin }) => admin.zcard('lock:~baton:a:queue')));
    return counts.every((queued) => queued === count);
  });

for (const dead of [0, 1]) {
  scenario(
    `a distant waiter is passed only by those before it, with ${dead} of 3 servers dead`,
    async (scene) => {
      const servers = scene.deployment.servers.slice(0, 3 - dead);
      const route = await scene.deployment.proxied();
      await route.setLatency(10);
      if (dead) await scene.deployment.servers[2].kill();
      const far = scene.client({ via: route }).getLock('a');
      const near = range(3).map(() => scene.client().getLock('a'));

      for (const _ of range(3)) {
        const hold = await near[0].acquire();
        let turns = 0;
        let served = false;
        const callers = near.slice(1).map(async (lock) => {
          while (!served && turns < 100) await lock.withLock(() => turns++);
        });
        await queuedOn(servers, 2);
        const overtaken = far.withLock(() => ((served = true), turns));
        await queuedOn(servers, 3);
        await hold.release();
        await Promise.all([overtaken, ...callers]);
        expect(await overtaken).toBeLessThanOrEqual(2);
      }
    },
  );
}

scenario('waiters that each head the queue of another server all get their turn', async (scene) => {
  const { servers } = scene.deployment;
  const hold = await scene.client().getLock('a').acquire();
  const entered = [];
  const waiters = [];
  for (const i of range(3)) {
    waiters.push(
      scene
        .client()
        .getLock('a')
        .withLock(() => entered.push(i)),
    );
    await queuedOn(servers, i + 1);
  }
  // As if their requests had crossed on the way.
  for (const [i, { admin }] of servers.entries()) {
    const ids = await admin.zrange('lock:~baton:a:queue', 0, -1);
    await admin.zadd('lock:~baton:a:queue', 1, ids[i]);
  }
  await hold.release();
  await Promise.all(waiters);
  expect(entered.sort((a, b) => a - b)).toEqual([0, 1, 2]);
});

scenario('a waiter leaves a server that the holder lacks to the holder', async (scene) => {
  const { servers } = scene.deployment;
  const hold = await scene.client({ watchdogMs: 6000 }).getLock('a').acquire();
  const next = scene.client().getLock('a').acquire();
  await queuedOn(servers, 1);
  const [owner] = await servers[1].admin.hkeys('lock:a');
  await servers[0].restart();
  await until(async () => (await servers[0].admin.hkeys('lock:a'))[0] === owner);
  await hold.release();
  await (await next).release();
});

for (const fault of ['kill', 'freeze']) {
  scenario(`the lock passes a waiter after a ${fault}`, async (scene) => {
    const { servers } = scene.deployment;
    const hold = await scene.client().getLock('a').acquire();
    const worker = scene.worker();
    void worker.call('acquire', 'a', 'unfair');
    await queuedOn(servers, 1);
    const next = scene.client().getLock('a').acquire({ waitMs: 15_000 });
    await queuedOn(servers, 2);
    await worker[fault]();
    await hold.release();
    await (await next).release();
  });
}
