import { setTimeout as sleep } from 'node:timers/promises';
import { whileBusy } from '../support/mishaps';
import { scenario } from '../support/scenario';
import { lineUp, outlastLease, range, untilWaiting } from '../support/steps';
import { NAME } from './steps';

/** Each calls `release` so that it is among the first things that the server does when it goes on. */
const STALLS = {
  'CLIENT PAUSE for 4 s': ({ admin }, release) => admin.client('PAUSE', 4000).then(release),
  'CLIENT PAUSE WRITE for 4 s': ({ admin }, release) => admin.client('PAUSE', 4000, 'WRITE').then(release),
  'a script that is busy for 7 s': (server, release) => whileBusy(server, () => sleep(7000)).then(release),
};

for (const [stall, happen] of Object.entries(STALLS)) {
  scenario(`five live waiters are served in order after ${stall}`, async (scene) => {
    const hold = await scene.client().getFairLock(NAME).acquire();
    // The first two are heard from longest before the stall, and come back a little after the others.
    const via = await scene.deployment.proxied();
    const served = [];
    const visits = [];
    for (const index of range(5)) {
      if (index === 2) await outlastLease(scene.admin, 1100);
      const lock = scene.client(index < 2 ? { via } : {}).getFairLock(NAME);
      visits.push(lock.withLock(() => served.push(index)));
      await untilWaiting(lock, index + 1);
    }

    await via.setLatency(100);
    await happen(scene.server, () => void visits.push(hold.release()));
    await Promise.all(visits);
    expect(served).toEqual([0, 1, 2, 3, 4]);
  });
}

scenario('a hold survives an outage that begins right after its hand-over', async (scene) => {
  const via = await scene.deployment.proxied();
  const first = await scene.client().getFairLock(NAME).acquire();
  const lock = scene.client({ via }).getFairLock(NAME);
  const outcome = lock.withLock(async ({ signal, extend }) => {
    void via.blackHole();
    // Twice what a waiter's place lasts, and well within a lease.
    await outlastLease(scene.admin, 10_000);
    const seen = { entered: [...behind.entries], loss: signal.reason?.reason };
    await via.heal();
    expect(seen).toEqual({ entered: [], loss: undefined });
    await extend(1000);
  });
  await untilWaiting(lock, 1);
  const behind = await lineUp([scene.client().getFairLock(NAME)]);
  await first.release();
  await outcome;
  await behind.served;
});
