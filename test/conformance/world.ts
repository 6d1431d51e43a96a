// What one test works with: clients under a prefix of its own, and the leak check when it ends.
//
//   locks, rival               two clients. The memory store is not shared, so there they are one and the same
//   clients(n, options)        n more, likewise. On the memory store they share nothing with `locks`
//   await isBusy(lock)         whether a stranger's try fails
//   await queued(() => call)   makes a call as a stranger and waits until it queues; gives a `track` of it
//   warnings                   what the clients have warned of. A test takes out those that it expects
//   redis, deployment, prefix  on Redis: a plain client, the servers, and what the test's keys begin with
import { createLocks, createMemoryLocks, LockClosedError } from 'redis-baton';
import { assertNoKeysLeft, connect, until } from '../support';
import { collect, track } from './tools';

// A test that hangs still gets its clients closed, before jest gives up on it.
const HANG_MS = 45_000;

let worlds = 0;

function createWorld(deployment) {
  const prefix = `test${worlds++}:`;
  const connection =
    deployment && connect(deployment.description, { lazyConnect: true }, { lazyConnect: true });
  const all = [];
  const warnings = [];
  let onWaiting;

  const client = (options) => {
    const locks = deployment
      ? createLocks({ ...connection.options, prefix, ...options })
      : createMemoryLocks(options);
    all.push(locks);
    return locks.on('warning', (warning) => warnings.push(warning)).on('waiting', () => onWaiting?.());
  };
  const clients = (count, options) =>
    deployment ? Array.from({ length: count }, () => client(options)) : Array(count).fill(client(options));
  const [locks, rival] = clients(2);

  const world = {
    locks,
    rival,
    clients,
    warnings,
    deployment,
    prefix,
    redis: connection?.redis,
    async isBusy(lock, options) {
      return !(await locks.detach(() => lock.tryWithLock(() => {}, options))).acquired;
    },
    async queued(call) {
      const joined = new Promise((resolve) => (onWaiting = () => resolve(true)));
      const waiter = track(locks.detach(call));
      if (await Promise.race([joined, waiter.result.then(() => false)])) return waiter;
      throw new Error('The call did not have to wait.');
    },
  };

  const assertNothingHeld = async (timeoutMs) => {
    if (deployment)
      return assertNoKeysLeft(deployment, { dataKeys: [new RegExp(`^(?!${prefix})`)], timeoutMs });
    for (const memory of all) {
      const left = await collect(memory.list()).catch((error) => {
        if (error instanceof LockClosedError) return [];
        throw error;
      });
      expect(left).toEqual([]);
    }
  };
  const assertNoChannels = async () => {
    for (const { admin } of deployment?.servers ?? [])
      await until(async () => (await admin.pubsub('CHANNELS', `${prefix}*`)).length === 0);
  };
  const close = async () => {
    await Promise.all(all.map((each) => each.close({ drainMs: 0 })));
    connection?.close();
  };
  return { world, assertNothingHeld, assertNoChannels, close };
}

/** @param lapseMs How long keys may take to go. */
export async function inWorld(deployment, body, lapseMs) {
  const { world, assertNothingHeld, assertNoChannels, close } = createWorld(deployment);
  let timer;
  const hang = new Promise(
    (_, reject) => (timer = setTimeout(reject, HANG_MS, new Error('The test hangs.'))),
  );
  try {
    await Promise.race([body(world), hang]);
    // Before close(), which would release what was left.
    await assertNothingHeld(lapseMs);
  } finally {
    clearTimeout(timer);
    await close();
  }
  await assertNoChannels();
  // Many tests wait behind a handle, which draws a warning if the machine is slow.
  expect(world.warnings.filter(({ code }) => code !== 'WAITING_BEHIND_HANDLE')).toEqual([]);
}
