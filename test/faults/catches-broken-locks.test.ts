import { readdirSync, rmSync } from 'node:fs';
import { until } from '../support';
import { checkHistory } from './checks';
import { Findings } from './checks/findings';
import { checkProgress, checkShutdown } from './course';
import { now } from './history';
import { WATCHDOG_MS } from './resources';
import { runFaults } from './run';

const hasCrashed = (fleet) => fleet.some(({ crashes }) => crashes.length > 0);

/** Lets the workers run until the history so far shows what is looked for. The run then checks it anew. */
const untilCaught =
  (check, timeoutMs = 45_000, faults = []) =>
  async ({ fleet }) => {
    const isCaught = () => {
      const findings = new Findings();
      const histories = fleet.flatMap((place) => place.histories);
      checkHistory({ histories, faults, counters: [], ordered: true }, findings);
      return findings.violations[check] > 0 || hasCrashed(fleet);
    };
    await until(isCaught, { timeoutMs, intervalMs: 300 });
  };

const CUT_OFF = 'a holder that is cut off is not told';

/** Restarts the server without its data, sooner than a lease runs out, until the check fails. */
const underRestarts = (check) => async (scene) => {
  const faults = [];
  const restart = async () => {
    await checkProgress(scene, 20_000);
    // Long enough for no process to count as newly started.
    await until(() => now() > startedAt + WATCHDOG_MS);
    const from = now();
    await scene.deployment.server.restart();
    faults.push({ kind: 'restart without data', from, to: now(), effects: ['delay', 'amnesia'] });
    scene.log(faults.at(-1));
    return untilCaught(check, 2000, faults)(scene).then(() => true);
  };
  await checkProgress(scene, 20_000);
  const startedAt = now();
  await until(restart, { timeoutMs: 45_000 });
};

const COURSES = {
  'locks are granted during the grace': underRestarts('exclusion'),
  survival: underRestarts('survival'),
  // The outage is logged with all its excuses, none of which may cover this.
  [CUT_OFF]: async (scene) => {
    const [{ route, index }] = scene.fleet;
    const from = now();
    const outages = async () => {
      await checkProgress(scene, 20_000);
      await route.blackHole();
      const isCaught = await untilCaught(
        'exclusion',
        3000,
      )(scene).then(
        () => true,
        () => false,
      );
      await route.heal();
      return isCaught;
    };
    await until(outages, { timeoutMs: 45_000 });
    scene.log({ kind: 'black hole', from, to: now(), place: index, effects: ['absence', 'delay'] });
  },
  progress: (scene) => until(async () => !(await checkProgress(scene, 3000))),
  leftovers: async (scene) => {
    await until(async () => (await scene.deployment.admin.keys('*:old')).length > 0);
    await checkShutdown(scene, 500);
  },
  crashes: ({ fleet }) => until(() => hasCrashed(fleet)),
};

test.each([
  ['exclusion', 'a writer is admitted beside readers'],
  ['exclusion', 'a semaphore admits a permit too many'],
  ['exclusion', 'the signal aborts after the lease'],
  ['exclusion', CUT_OFF],
  ['exclusion', 'once keeps nothing'],
  ['exclusion', 'locks are granted during the grace'],
  ['survival', 'holds are not written back'],
  ['order', 'the queue is served from its tail'],
  ['tokens', 'tokens start over'],
  ['updates', 're-entries do not take turns'],
  ['relay turns', 'a relay has too many turns'],
  ['relay time', 'a relay lasts too long'],
  ['relay latecomers', 'a relay serves latecomers'],
  ['progress', 'waiters are never woken'],
  ['leftovers', 'a key outlives its use'],
  ['crashes', 'a rejection goes unhandled'],
])('the check of %s fails when %s', async (check, defect) => {
  const course = COURSES[defect] ?? COURSES[check] ?? untilCaught(check);
  const { examples, folder } = await runFaults({ topology: 'single', seed: 1, workers: 2, defect, course });

  expect(examples).toContainEqual(expect.objectContaining({ check }));
  const reports = examples.map((example) => `${example.check}: ${example.message}`);
  expect(reports.join('\n')).not.toMatch(/^harness:|no longer fits/m);
  expect(readdirSync(folder)).toEqual(expect.arrayContaining(['violations.json', 'worker-0.0.history']));
  rmSync(folder, { recursive: true });
});
