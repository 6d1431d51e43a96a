import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { promisify } from 'node:util';
import { createLocks } from 'redis-baton';
import { blockEventLoop, gate, range } from '../conformance/tools';
import { assertNoLeaks, startSingle, until } from '../support';

const OWNERS = 8000;
const CLI = join(__dirname, '../../dist/cli/main.js');

test('the search for deadlocks among 8,000 owners, in a chain and then in a ring, costs none its lock', async () => {
  const redis = await startSingle();
  const locks = createLocks({ redis: redis.url, watchdogMs: 15_000 });
  const [warnings, lost] = [[], []];
  locks.on('warning', (warning) => warnings.push(warning)).on('lost', ({ name }) => lost.push(name));
  const lockOf = (i) => locks.getFairLock(`n${i % OWNERS}`);
  const top = async () => {
    const args = [CLI, 'top', '--once', '--url', redis.url];
    return (await promisify(execFile)(process.execPath, args, { maxBuffer: 2 ** 26 })).stdout;
  };

  const [allHold, closeRing] = [gate(), gate()];
  const breakRing = new AbortController();
  let holding = 0;
  const owners = range(OWNERS).map((i) =>
    lockOf(i).withLock(async () => {
      if (++holding === OWNERS) allHold.open();
      const last = i === OWNERS - 1;
      await (last ? closeRing : allHold).opened;
      // Without a limit, a wait on a slow machine would draw the warning LONG_WAIT.
      await lockOf(i + 1).withLock(() => {}, last ? { signal: breakRing.signal } : { waitMs: 180_000 });
    }),
  );
  const outcomes = Promise.allSettled(owners);

  const declared = async () => (await lockOf(OWNERS - 1).inspect()).waiters[0]?.holding.length > 0;
  await until(declared, { intervalMs: 200, timeoutMs: 60_000 });
  expect(await top()).toContain(`locks: ${OWNERS}  waiters: ${OWNERS - 1}  deadlocks: 0`);
  expect({ warnings, lost: lost.length }).toEqual({ warnings: [], lost: 0 });

  closeRing.open();
  await until(() => warnings.length + lost.length > 0, { timeoutMs: 60_000 });
  expect((await top()).match(/ and waits for /g)).toHaveLength(OWNERS);

  breakRing.abort();
  expect((await outcomes).filter(({ status }) => status === 'fulfilled')).toHaveLength(OWNERS - 1);
  expect(lost).toHaveLength(0);
  expect(warnings).toMatchObject([{ code: 'DEADLOCK', message: expect.stringContaining('and 7990 more') }]);
  await locks.close();
  await assertNoLeaks(redis);
}, 180_000);

test('a busy event loop, with 500 ms to each turn, costs none of 8,000 holders its lock', async () => {
  const redis = await startSingle();
  const locks = createLocks({ redis: redis.url, watchdogMs: 6000 });
  const holds = await Promise.all(range(OWNERS).map((i) => locks.getLock(`n${i}`).acquire()));

  for (let turn = 0; turn < 16; turn++) {
    blockEventLoop(500);
    await nextTurn();
  }

  expect(holds.filter(({ signal }) => signal.aborted).length).toBe(0);
  await Promise.all(holds.map((hold) => hold.release()));
  await locks.close();
  await assertNoLeaks(redis);
}, 120_000);
