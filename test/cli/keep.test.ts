import { until } from '../support';
import { useRedis } from './harness';

const world = useRedis();
const job = () => world.locks.getLock('job');
const cronLine = (script, keep = '1h') =>
  world.baton(['run', 'job', '--keep', keep, '--', 'sh', '-c', script]);
const SKIPPED = { code: 0, signal: null, stdout: '', stderr: '' };

test('one of several hosts runs the command, and the others and a late one exit quietly', async () => {
  const results = await Promise.all([1, 2, 3].map(() => cronLine('echo "$REDIS_BATON_LOCK"').result));
  expect(results.filter(({ stdout }) => stdout)).toEqual([{ ...SKIPPED, stdout: 'job\n' }]);
  expect(results.filter(({ stdout }) => !stdout)).toEqual([SKIPPED, SKIPPED]);
  expect(await cronLine('echo late').result).toEqual(SKIPPED);
  expect(await job().remainingLeaseMs()).toBeGreaterThan(3_500_000);

  await world.baton(['unlock', 'job', '--force']).result;
  expect(await cronLine('echo again', '0').result).toMatchObject({ stdout: 'again\n' });
});

test('the name is free after the duration, though the lease was longer', async () => {
  expect(await cronLine('true', '1s').result).toMatchObject({ code: 0 });
  expect(await job().remainingLeaseMs()).toBeLessThanOrEqual(1000);
  await until(async () => !(await job().isLocked()));
});

test('a command that outlasts the duration keeps the name until it ends', async () => {
  const first = cronLine('echo started; read line', '1ms');
  await first.prints(/started/);
  expect(await cronLine('echo second').result).toEqual(SKIPPED);
  first.type('\n');
  expect(await first.result).toMatchObject({ code: 0 });
  expect(await job().isLocked()).toBe(false);
});

test.each([
  ['exit 3', 3],
  ['kill -9 $$', 137],
])('a command that ends by %s gives its code and frees the name', async (script, code) => {
  expect(await cronLine(script).result).toMatchObject({ code, stderr: '' });
  expect(await job().isLocked()).toBe(false);
});

test('the loss of the lock ends the command and gives 76', async () => {
  const run = cronLine('echo started; read line');
  await run.prints(/started/);
  await job().forceUnlock();
  expect(await run.result).toMatchObject({ code: 76 });
});
