import { startSingle } from '../support';
import { scenario, scenariosOn } from '../support/scenario';
import { failureOf, lineUp, outlastLease } from '../support/steps';

/** For each kind, the lock to hold and the lock to wait for. */
const KINDS = {
  lock: (locks) => [locks.getFairLock('a'), locks.getFairLock('a')],
  'read lock': (locks) => [locks.getReadWriteLock('a').readLock, locks.getReadWriteLock('a').writeLock],
  'write lock': (locks) => [locks.getReadWriteLock('a').writeLock, locks.getReadWriteLock('a').readLock],
  semaphore: (locks) => [locks.getSemaphore('a', 1), locks.getSemaphore('a', 1)],
};

for (const [kind, locksOf] of Object.entries(KINDS)) {
  scenario(`out of memory, a ${kind} is renewed, re-entered and handed to its waiters`, async (scene) => {
    const { admin } = scene;
    const [lock] = locksOf(scene.client({ watchdogMs: 3000 }));
    const hold = await lock.acquire();
    const [, wanted] = locksOf(scene.client());
    // The first waiter hears no message, so its heartbeat has to take up the grant.
    const route = await scene.deployment.proxied();
    await route.blackHole({ subscribersOnly: true });
    const [, deaf] = locksOf(scene.client({ via: route }));
    const { entries, served } = await lineUp([deaf, wanted, wanted]);

    // Longer than the lease, and than a waiter lasts without a heartbeat.
    const outlasted = outlastLease(admin, 5500);
    await admin.config('SET', 'maxmemory', '1');
    await expect(admin.set('data', '')).rejects.toThrow('OOM');
    await outlasted;

    expect(await hold.run(() => lock.withLock(() => admin.hvals('lock:a')))).toEqual(['2']);
    expect((await lock.inspect()).waiters).toHaveLength(3);
    expect(entries).toEqual([]);
    await hold.release();
    expect((await served).toSorted((a, b) => a - b)).toEqual([0, 1, 2]);
    await route.stop();
  });
}

scenario('out of memory, a new lock is refused with the reason', async (scene) => {
  const locks = scene.client();
  await scene.admin.config('SET', 'maxmemory', '1');
  expect(await failureOf(locks.getLock('a').acquire())).toMatchObject({
    code: 'LOCK_UNAVAILABLE',
    message: expect.stringContaining('OOM'),
  });
  await scene.admin.config('SET', 'maxmemory', '0');
  await locks.getLock('a').withLock(() => {});
});

for (const [maxmemory, policy, codes] of [
  ['100mb', 'volatile-lru', ['EVICTION_POLICY']],
  ['100mb', 'noeviction', []],
  ['0', 'allkeys-lru', []],
] as const) {
  scenariosOn(() => startSingle({ config: [`maxmemory ${maxmemory}`, `maxmemory-policy ${policy}`] }))(
    `maxmemory ${maxmemory} with ${policy} gives ${codes.length} warnings, however often the client connects`,
    async (scene) => {
      const lock = scene.client().getLock('a');
      await lock.withLock(() => scene.admin.client('KILL', 'TYPE', 'normal'));
      await lock.withLock(() => {});
      expect(scene.warningCodes).toEqual(codes);
      for (const { message } of scene.warnings) expect(message).toContain(policy);
    },
  );
}
