// Two applications on one deployment, each in a process of its own: one on the last release, one on this code.
//
//   const bothWays = besideRelease('cluster');
//   bothWays('title', async ({ one, other }) => { ... });   // runs twice: each version is `one` once
//
// A side has the methods of program.js, on a client and a prefix that belong to the test.
import {
  assertNoKeysLeft,
  assertNoLeaks,
  connect,
  installRelease,
  startChild,
  startDeployment,
  until,
} from '../support';

const METHODS =
  'acquire nest release exportHold lossOf isBusy inspect forceUnlock availablePermits list contend once beginOnce close';
const DAY_IN_MICROSECONDS = 86_400e6;

async function openSide(child, prefix, label) {
  await child.call('open', prefix, label);
  const methods = METHODS.split(' ').map((name) => [name, (...args) => child.call(name, prefix, ...args)]);
  return { ...Object.fromEntries(methods), child, label, pid: child.pid };
}

/** Tokens follow the clock, which would hide a version that ignores the counter. This puts it far ahead. */
async function advanceCounters(deployment, prefix) {
  for (const { admin } of deployment.servers) {
    for (const key of await admin.keys(`${prefix}~baton:*token`))
      await admin.incrby(key, DAY_IN_MICROSECONDS);
  }
}

export const untilWaiters = (side, count, kind = 'fair') =>
  until(async () => (await side.inspect(kind)).waiters.length === count, { what: `${count} waiters` });

export function besideRelease(topology) {
  let deployment, redis, libraries, children;
  let tests = 0;
  const start = (version) =>
    startChild(require.resolve('./program.js'), {
      args: [JSON.stringify({ library: libraries[version], description: deployment.description })],
      // JSON would turn an argument that is left out into null.
      serialization: 'advanced',
    });

  // The first run builds the release.
  beforeAll(async () => {
    libraries = { released: installRelease(), current: 'redis-baton' };
    deployment = await startDeployment(topology);
    ({ redis } = connect(deployment.description));
    children = { released: start('released'), current: start('current') };
  }, 300_000);

  afterAll(() => deployment && assertNoLeaks(deployment, { dataKeys: [/./] }));

  async function play(versions, body) {
    const prefix = `test${tests++}:`;
    const [one, other] = await Promise.all(versions.map((name) => openSide(children[name], prefix, name)));
    try {
      await body({
        one,
        other,
        redis,
        prefix,
        another: ({ label }) => openSide(start(label), prefix, label),
        advanceCounters: () => advanceCounters(deployment, prefix),
      });
      await assertNoKeysLeft(deployment, { dataKeys: [new RegExp(`^(?!${prefix})`)] });
    } finally {
      await Promise.all([one.close(), other.close()]);
    }
  }

  return (title, body) => {
    test.concurrent(`${title} (released first)`, () => play(['released', 'current'], body));
    test.concurrent(`${title} (current first)`, () => play(['current', 'released'], body));
  };
}
