import { assertNoLeaks, startChild, startSingle } from '../support';

/** The lines that an example prints. It must end by itself, with no warning and nothing left in Redis. */
async function run(name: string, leakOptions = {}) {
  const redis = await startSingle();
  const child = startChild(require.resolve(`../../examples/${name}.mts`), { env: { REDIS_URL: redis.url } });
  const { code } = await child.exited;
  expect({ code, stderr: child.stderr }).toEqual({ code: 0, stderr: '' });
  await assertNoLeaks(redis, leakOptions);
  await redis.stop();
  return child.stdout.trimEnd().split('\n');
}

const numberIn = (line: string, pattern: RegExp) => Number(pattern.exec(line)?.[1]);

test('nested re-entry counts in Redis and loses no update', async () => {
  expect(await run('nested-reentry')).toEqual([
    'outer: hold count 1',
    'inner: hold count 2, and Redis says 2',
    'ten parallel re-entries counted 10 visits',
    'locked afterwards: false',
  ]);
});

test('the fair queue is served in order', async () => {
  const order = ['first', 'second', 'third', 'fourth'];
  expect(await run('fair-queue')).toEqual([
    `queue: ${order.join(', ')}`,
    ...order.map((who) => `serving ${who}`),
  ]);
});

test('the watchdog outlives its lease, and a fixed lease does not', async () => {
  const lines = await run('watchdog');
  const leftAtTheEnd = numberIn(lines[2], /after 3 s, (\d+) ms/);
  expect(leftAtTheEnd).toBeGreaterThan(0);
  expect(leftAtTheEnd).toBeLessThanOrEqual(1500);
  expect(lines.slice(3)).toEqual([
    'fixed lease: the signal says stop',
    'fixed lease: withLock rejects with LockLostError',
  ]);
});

test('a paused holder is stopped by its fencing token as soon as the next has read', async () => {
  const [stale, fresh, result] = await run('fencing-token');
  expect(numberIn(fresh, /^write of 9 with token (\d+): accepted/)).toBeGreaterThan(
    numberIn(stale, /^write of 7 with token (\d+): refused/),
  );
  expect(result).toBe('9 units are left');
});

test('opposite transfers neither deadlock nor lose money', async () => {
  expect(await run('transfer')).toEqual(['after 50 transfers each way: checking 800, savings 1200']);
});

test('readers never see the cache half rebuilt', async () => {
  expect(await run('cache-rebuild')).toEqual([
    'rebuilt',
    'reader 1 sees 1 2 3',
    'reader 2 sees 1 2 3',
    'rebuilt',
    'reader 3 sees 10 20 30',
    'reader 4 sees 10 20 30',
  ]);
});

test('calls to the API reach the cap and do not pass it', async () => {
  expect(await run('api-cap')).toEqual(['20 calls from 4 workers, at most 3 at a time']);
});

test('the cron job runs once for each tick', async () => {
  // The names stay taken for keepMs.
  const lines = await run('cron-job', { timeoutMs: 10_000 });
  expect(lines).toHaveLength(9);
  const sent = lines.filter((line) => line.endsWith('sent the digest'));
  expect(sent.map((line) => line.slice(0, 5))).toEqual(['09:00', '09:01', '09:02']);
});
