// One suite for every store, through the public API only. A subject is a function of:
//
//   it(title, async (world) => {})     a test; world.ts says what it is given
//   slow(title, async (world) => {})   one that lets real time pass. All of these run side by side at the end
//   ordered                            false on a quorum, which has no fair locks or semaphores
//   onRedis                            false on the memory store
import { assertNoLeaks, startDeployment } from '../support';
import { callStyles } from './subjects/call-styles';
import { closing } from './subjects/closing';
import { deadlockReports } from './subjects/deadlock-reports';
import { events } from './subjects/events';
import { exclusion } from './subjects/exclusion';
import { exporting } from './subjects/exporting';
import { forcing } from './subjects/forcing';
import { inspection } from './subjects/inspection';
import { kindsInConflict } from './subjects/kinds-in-conflict';
import { latch } from './subjects/latch';
import { leasesAndLoss } from './subjects/leases-and-loss';
import { limits } from './subjects/limits';
import { multiLock } from './subjects/multi-lock';
import { oddNames } from './subjects/odd-names';
import { once } from './subjects/once';
import { order } from './subjects/order';
import { ownerScopes } from './subjects/owner-scopes';
import { ownership } from './subjects/ownership';
import { parallelBranches } from './subjects/parallel-branches';
import { readWrite } from './subjects/read-write';
import { semaphore } from './subjects/semaphore';
import { storedReentry } from './subjects/stored-reentry';
import { strangers } from './subjects/strangers';
import { tokens } from './subjects/tokens';
import { untilEnd } from './subjects/until-end';
import { waiting } from './subjects/waiting';
import { inWorld } from './world';

/** These are decided inside the process, so the servers' topology makes no difference to them. */
const OWNERSHIP_SUBJECTS = {
  ownership,
  'owner scopes': ownerScopes,
  'parallel branches of a scope': parallelBranches,
  'strangers in the context': strangers,
  holdUntilEnd: untilEnd,
};

const STORE_SUBJECTS = {
  'call styles': callStyles,
  exclusion,
  're-entry in the store': storedReentry,
  order,
  waiting,
  'leases and loss': leasesAndLoss,
  'forceUnlock with a token': forcing,
  tokens,
  events,
  'inspect and list': inspection,
  close: closing,
  'read/write lock': readWrite,
  semaphore,
  'multi-lock': multiLock,
  once,
  'count-down latch': latch,
  'export and resume': exporting,
  'limits and labels': limits,
  'kinds in conflict': kindsInConflict,
  'deadlock reports': deadlockReports,
  'odd names': oddNames,
};

// A helper key outlives a shared hold that expires, rather than being released, by about five seconds.
const LAPSE_MS = 10_000;

export function conformance(topology) {
  const onRedis = topology !== 'memory';
  const ordered = topology !== 'quorum';
  const subjects = { ...(['single', 'memory'].includes(topology) && OWNERSHIP_SUBJECTS), ...STORE_SUBJECTS };
  const slowTests = [];
  let deployment;
  // Each test answers for the keys under its own prefix. Connections cannot be told apart.
  const assertNoConnections = () => deployment && assertNoLeaks(deployment, { dataKeys: [/(?:)/] });

  beforeAll(async () => {
    if (onRedis) deployment = await startDeployment(topology);
  });
  afterAll(() => deployment?.stop());

  describe.each(Object.entries(subjects))('%s', (subject, define) => {
    define({
      onRedis,
      ordered,
      it: (title, body) => test(title, () => inWorld(deployment, body).then(assertNoConnections)),
      slow: (title, body) => slowTests.push({ title: `${subject}: ${title}`, body }),
    });
  });

  // test.concurrent would run only five at a time.
  describe('as time passes', () => {
    beforeAll(() => {
      for (const slow of slowTests) (slow.outcome = inWorld(deployment, slow.body, LAPSE_MS)).catch(() => {});
    });
    afterAll(async () => {
      await Promise.allSettled(slowTests.map(({ outcome }) => outcome));
      await assertNoConnections();
    });
    for (const slow of slowTests) test(slow.title, () => slow.outcome);
  });
}
