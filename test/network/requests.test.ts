import { scenario } from '../support/scenario';
import { aborted, expectWakeUpsByMessage, operationsIn, outlastLease, range } from '../support/steps';
import { until } from '../support';

/** A connected client, and the operations of each script run that it sends from then on. */
async function watchRequests(scene, options) {
  const route = await scene.deployment.proxied();
  const locks = scene.client({ via: route, ...options });
  await locks.getLock('warm-up').isLocked();
  let sent = '';
  route.proxies[0].on('request', (text) => (sent += text));
  const requests = () =>
    sent
      .split(/\r\nevalsha\r\n/i)
      .slice(1)
      .map(operationsIn);
  return { locks, requests };
}

scenario('the operations of one tick share one request', async (scene) => {
  const { locks, requests } = await watchRequests(scene);
  const names = range(50).map(String);
  const fixed = { leaseMs: 60_000 };
  const holds = await Promise.all(names.map((name) => locks.getLock(name).acquire(fixed)));
  await Promise.all([...holds.map((hold) => hold.release()), locks.getLock('a').isLocked()]);

  // Subscribing makes the client look for its holds once.
  const sorted = requests()
    .map((operations) => operations.filter((name) => name !== 'renew').sort((a, b) => a.localeCompare(b)))
    .filter(({ length }) => length > 0);
  expect(sorted).toEqual([names.map(() => 'acquire'), [...names.map(() => 'release'), 'status']]);
});

scenario('the watchdog renews many holds in one request', async (scene) => {
  const { locks, requests } = await watchRequests(scene, { watchdogMs: 3000 });
  const holds = await Promise.all(range(50).map((name) => locks.getLock(`${name}`).acquire()));
  await until(() => requests().length >= 4);
  expect(requests().slice(1, 4)).toEqual(range(3).map(() => holds.map(() => 'renew')));
  await Promise.all(holds.map((hold) => hold.release()));
});

scenario('SCRIPT FLUSH at any moment goes unnoticed', async (scene) => {
  const clients = range(3).map(() => scene.client({ watchdogMs: 3000 }));
  const held = await clients[0].getLock('held').acquire();
  let flushing = true;
  const flusher = (async () => {
    while (flushing) await scene.admin.script('FLUSH');
  })();

  let counter = 0;
  const increment = async (lock) => {
    const before = counter;
    // A re-entry does not wait for its request, which here is sent twice.
    await lock.withLock(() =>
      until(async () => expect(await scene.admin.hvals('lock:a')).toEqual(['2']) ?? true),
    );
    counter = before + 1;
  };
  try {
    const locks = clients.flatMap((client) => [client.getFairLock('a'), client.getLock('a')]);
    await Promise.all(locks.flatMap((lock) => range(10).map(() => lock.withLock(() => increment(lock)))));
    await expectWakeUpsByMessage(clients[1], clients[2]);
  } finally {
    flushing = false;
    await flusher;
  }
  expect(counter).toBe(60);
  expect(await scene.admin.info('errorstats')).toContain('NOSCRIPT');

  // The next to miss the script is the watchdog.
  await scene.admin.script('FLUSH');
  await outlastLease(scene.admin, 3000);
  await held.release();
});

scenario('a forced unlock evicts a crowd of readers in several short scripts', async (scene) => {
  const { readLock } = scene.client().getReadWriteLock('a');
  const reads = await Promise.all(range(1000).map(() => readLock.acquire()));
  const { locks, requests } = await watchRequests(scene);
  expect(await locks.getLock('a').forceUnlock()).toBe(true);
  expect(await scene.admin.exists('lock:a')).toBe(0);
  expect(requests().filter(([name]) => name === 'force_release').length).toBeGreaterThan(4);
  await Promise.all(reads.map(({ signal }) => aborted(signal)));
});

scenario(
  "a re-entry that arrives in a lease's last millisecond leaves no key without a TTL",
  async (scene) => {
    const client = scene.client();
    for (const round of range(5)) {
      const locks = range(300).map((index) => client.getLock(`${round}:${index}`));
      const holds = await Promise.all(locks.map((lock) => lock.acquire({ leaseMs: 60_000 })));
      // From now on some of them expire in every millisecond.
      await scene.admin
        .multi(locks.map(({ name }, index) => ['pexpire', `lock:${name}`, 1 + (index >> 1)]))
        .exec();
      await Promise.allSettled(holds.map((hold, index) => hold.run(() => locks[index].withLock(() => {}))));

      const ttls = await Promise.all(locks.map(({ name }) => scene.admin.pttl(`lock:${name}`)));
      expect(ttls).not.toContain(-1);
      await Promise.allSettled(holds.map((hold) => hold.release()));
    }
  },
);
