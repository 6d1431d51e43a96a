// Applications on one deployment, each in a process of its own and on one version of the library.
// A side has the methods of program.js, on a client and a prefix that belong to the test.
//
//   const bothWays = besideRelease('cluster', clientOptions);   // its tests share the servers and the processes
//   bothWays('title', async ({ one, other }) => { ... });       // runs twice: each version is `one` once
//
//   scenario('title', withSides(async (scene, start) => {       // for a test that harms its servers or processes
//     const side = await start('released', { via: route, watchdogMs: 4000 });
//   }));
import {
  assertNoKeysLeft,
  assertNoLeaks,
  connect,
  installRelease,
  startChild,
  startDeployment,
} from '../support';

const METHODS =
  'acquire nest release exportHold resume latch lossOf isBusy inspect forceUnlock availablePermits list contend once beginOnce close';
const DAY_IN_MICROSECONDS = 86_400e6;

const LIBRARIES = {
  current: () => 'redis-baton',
  released: () => installRelease(),
  '0.1.0': () => installRelease('0.1.0'),
};

export const BOTH_WAYS = [
  ['released', 'current'],
  ['current', 'released'],
];

const startProgram = (version, { description }) =>
  startChild(require.resolve('./program.js'), {
    args: [JSON.stringify({ library: LIBRARIES[version](), description })],
    // JSON would turn an argument that is left out into null.
    serialization: 'advanced',
  });

async function openSide(child, prefix, label, options?) {
  await child.call('open', prefix, label, options);
  const methods = METHODS.split(' ').map((name) => [name, (...args) => child.call(name, prefix, ...args)]);
  return { ...Object.fromEntries(methods), child, label, pid: child.pid };
}

/** Tokens follow the clock, which would hide a version that ignores the counter. This puts it far ahead. */
export async function advanceCounters(deployment, prefix = 'lock:') {
  for (const { admin } of deployment.servers) {
    for (const key of await admin.keys(`${prefix}~baton:*token`))
      await admin.incrby(key, DAY_IN_MICROSECONDS);
  }
}

export const withSides = (body) => async (scene) => {
  const children = [];
  const start = (version, { via = scene.deployment, ...options } = {}) => {
    children.push(startProgram(version, via));
    return openSide(children.at(-1), 'lock:', version, options);
  };
  try {
    await body(scene, start);
  } finally {
    await Promise.all(children.map((child) => child.kill()));
  }
};

/** @param lasting Keys that may outlast a test. */
export function besideRelease(topology, options = {}, lasting = []) {
  let deployment, redis, children;
  let tests = 0;

  beforeAll(async () => {
    deployment = await startDeployment(topology);
    ({ redis } = connect(deployment.description));
    children = {
      released: startProgram('released', deployment),
      current: startProgram('current', deployment),
    };
  });

  afterAll(() => deployment && assertNoLeaks(deployment, { dataKeys: [/./] }));

  async function play(versions, body) {
    const prefix = `test${tests++}:`;
    const [one, other] = await Promise.all(
      versions.map((name) => openSide(children[name], prefix, name, options)),
    );
    try {
      await body({
        one,
        other,
        redis,
        prefix,
        another: ({ label }) => openSide(startProgram(label, deployment), prefix, label, options),
        advanceCounters: () => advanceCounters(deployment, prefix),
      });
      // Java's keys have the prefix in their middle.
      await assertNoKeysLeft(deployment, { dataKeys: [new RegExp(`^(?!(.*\\{)?${prefix})`), ...lasting] });
    } finally {
      await Promise.all([one.close(), other.close()]);
    }
  }

  return (title, body) => {
    for (const versions of BOTH_WAYS)
      test.concurrent(`${title} (${versions[0]} first)`, () => play(versions, body));
  };
}
