import { setTimeout as sleep } from 'node:timers/promises';
import { whileBusy } from '../support/mishaps';
import { scenario } from '../support/scenario';
import { failureOf, outlastLease, range, untilWaiting } from '../support/steps';
import { NAME } from './steps';

const pause =
  (mode) =>
  async ({ admin }, release) => {
    await admin.client('PAUSE', 4000, mode);
    // An earlier request would be given up together with its silent connection.
    await sleep(1300).then(release);
  };

/** Each calls `release` so that it is among the first things that the server does when it goes on. */
const STALLS = {
  'CLIENT PAUSE for 4 s': pause('ALL'),
  'CLIENT PAUSE WRITE for 4 s': pause('WRITE'),
  'a script that is busy for 7 s': (server, release) => whileBusy(server, () => sleep(7000)).then(release),
};

// What runs first after a stall depends on how long ago each waiter sent its heartbeat.
for (const [stall, happen] of Object.entries(STALLS)) {
  for (const gapMs of [1100, 1500]) {
    scenario(
      `five live waiters, two of them ${gapMs} ms earlier, are served in order after ${stall}`,
      async (scene) => {
        const hold = await scene.client().getFairLock(NAME).acquire();
        // The first two are heard from longest before the stall, and come back a little after the others.
        const via = await scene.deployment.proxied();
        const served = [];
        const visits = [];
        for (const index of range(5)) {
          if (index === 2) await outlastLease(scene.admin, gapMs);
          const lock = scene.client(index < 2 ? { via } : {}).getFairLock(NAME);
          visits.push(lock.withLock(() => served.push(index)));
          await untilWaiting(lock, index + 1);
        }

        await via.setLatency(100);
        await happen(scene.server, () => void visits.push(hold.release()));
        await Promise.all(visits);
        expect(served).toEqual([0, 1, 2, 3, 4]);
      },
    );
  }
}

// Until its claim has arrived, the lease is only what was left of the waiter's place. docs/guarantees.md says so.
scenario('a holder that is cut off at its hand-over is told before the next enters', async (scene) => {
  const via = await scene.deployment.proxied();
  const first = await scene.client().getFairLock(NAME).acquire();
  const lock = scene.client({ via }).getFairLock(NAME);
  let held: AbortSignal;
  const outcome = failureOf(
    lock.withLock(({ signal }) => ((held = signal), via.blackHole().then(() => next))),
  );
  await untilWaiting(lock, 1);
  const next = scene
    .client()
    .getFairLock(NAME)
    .withLock(() => held.aborted);
  await untilWaiting(lock, 2);
  await first.release();
  expect(await next).toBe(true);
  expect(await outcome).toMatchObject({ code: 'LOCK_LOST', reason: 'expired' });
  await via.heal();
});
