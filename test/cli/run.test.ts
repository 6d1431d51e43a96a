import { spawnSync } from 'node:child_process';
import { until } from '../support';
import { outlastLease } from '../support/steps';
import { useRedis } from './harness';

const world = useRedis();
const { baton, atTerminal, queued } = world;
const STUBBORN = [process.execPath, require.resolve('./stubborn.js')];
const job = () => world.locks.getFairLock('job');

const isRunning = (pid) =>
  /^\s*[^Z\s]/.test(spawnSync('ps', ['-o', 'stat=', '-p', pid], { encoding: 'utf8' }).stdout);

/** A shell with a child, a child with no environment, and an orphan. Only SIGKILL ends those three. */
const FAMILY = [
  'sh',
  '-c',
  `trap '' TERM HUP; sleep 60 & a=$!; env -i sleep 60 & b=$!; c=$(sleep 60 >/dev/null & echo $!)
   trap - TERM; echo "pids $$ $a $b $c."; wait`,
];
async function pidsOf(run) {
  const pids = (await run.prints(/pids (.*)\./))[1].split(' ');
  expect(pids.filter(isRunning)).toHaveLength(4);
  return pids;
}

test('the command gets its arguments as text, the input, the name and the token, and its exit code is passed on', async () => {
  const script = 'echo "$REDIS_BATON_LOCK $REDIS_BATON_TOKEN $*"; read line; echo "$line" >&2; exit 42';
  const run = baton(['run', 'job', '--', 'sh', '-c', script, 'sh', '$HOME; *', '--json', '--', '--help']);
  await run.prints(/\n/);
  const [holder] = (await job().inspect()).holders;
  expect(holder).toMatchObject({ pid: run.child.pid, label: 'sh' });
  run.type('typed\n');
  expect(await run.result).toMatchObject({
    code: 42,
    stdout: `job ${holder.token} $HOME; * --json -- --help\n`,
    stderr: 'typed\n',
  });
});

test.each([
  [127, ['no-such-command'], '"no-such-command" was not found'],
  [126, [__dirname], 'cannot be executed (EACCES)'],
  [137, ['sh', '-c', 'kill -9 $$'], ''],
])('exit code %i frees the lock', async (code, command, message) => {
  const { result } = baton(['run', 'job', '--', ...command]);
  expect(await result).toMatchObject({ code, stderr: expect.stringContaining(message) });
  expect(await job().isLocked()).toBe(false);
});

test('a busy lock gives 75 and names its holder, and the command does not run', async () => {
  await job().acquire();
  expect(await baton(['run', 'job', '--wait', '0.1s', '--', 'echo', 'ran']).result).toMatchObject({
    code: 75,
    stdout: '',
    stderr: expect.stringContaining(`within 100 ms: it is held by pid ${process.pid}`),
  });
});

test('a signal ends a wait and leaves the queue, and the next waiter runs', async () => {
  const hold = await job().acquire();
  const [first, second] = [0, 1].map(() => baton(['run', 'job', '--', 'echo', 'ran']));
  await queued('job', 2);
  await first.kill('SIGINT');
  expect(await first.result).toMatchObject({ signal: 'SIGINT', stdout: '', stderr: '' });
  expect((await job().inspect()).waiters).toMatchObject([{ pid: second.child.pid }]);
  await hold.release();
  expect(await second.result).toMatchObject({ code: 0, stdout: 'ran\n', stderr: '' });
});

test('signals to the process group reach the command once, and the lock is held until it exits', async () => {
  const run = baton(['run', 'job', '--kill-after', '0', '--', ...STUBBORN]);
  await run.prints(/ready/);
  const signals = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGUSR2'];
  for (const signal of signals) {
    process.kill(-run.child.pid!, signal);
    await run.prints(new RegExp(signal));
  }
  expect(await job().isLocked()).toBe(true);
  run.type('\n');
  expect((await run.result).code).toBe(7);
  expect(run.stdout.match(/SIG\w+/g)).toEqual(signals);
});

test('when a signal kills a shell, the lock is held until its children have gone too', async () => {
  const run = baton(['run', 'job', '--kill-after', '300ms', '--', ...FAMILY]);
  const pids = await pidsOf(run);
  void run.kill('SIGTERM');
  expect(await job().withLock(() => pids.filter(isRunning))).toEqual([]);
  expect((await run.result).code).toBe(143);
});

test('a command that exits by itself may leave a daemon behind', async () => {
  const { stdout } = await baton(['run', 'job', '--', 'sh', '-c', 'sleep 20 >/dev/null 2>&1 & echo $!'])
    .result;
  expect(isRunning(stdout.trim())).toBe(true);
  process.kill(Number(stdout));
});

test.each([
  ['without a terminal', baton],
  ['at a terminal', atTerminal],
])('%s, the loss of the lock ends all that the command started, and gives 76', async (_, start) => {
  const run = start(['run', 'job', '--kill-after', '100ms', '--', ...FAMILY]);
  const pids = await pidsOf(run);
  await job().forceUnlock();
  const { code, stdout, stderr } = await run.result;
  expect(code).toBe(76);
  expect(stdout + stderr).toContain('was lost: it was unlocked by force');
  expect(pids.filter(isRunning)).toEqual([]);
});

test.each([
  ['the default --kill-after, which is longer than the lease', []],
  ['a short --kill-after', ['--kill-after', '300ms']],
])('with %s, a command that is cut off gets SIGTERM and is dead before the next hold', async (_, more) => {
  const route = await world.redis.proxied();
  const options = ['--url', route.proxies[0].url, '--watchdog', '3s', ...more];
  const run = baton(['run', 'job', ...options, '--', ...STUBBORN]);
  const [, pid] = await run.prints(/ready (\d+)/);
  route.blackHole();
  expect(await job().withLock(() => isRunning(pid))).toBe(false);
  expect(await run.result).toMatchObject({
    code: 76,
    stdout: `ready ${pid}\ngot SIGTERM\n`,
    stderr: expect.stringContaining('its lease ran out'),
  });
  await route.stop();
});

test('a command outlasts its lease and a short outage', async () => {
  const route = await world.redis.proxied();
  const run = baton(['run', 'job', '--url', route.proxies[0].url, '--watchdog', '3s', '--', ...STUBBORN]);
  await run.prints(/ready/);
  await route.refuse();
  await outlastLease(world.redis.admin, 500);
  await route.heal();
  await outlastLease(world.redis.admin, 3000);
  run.type('\n');
  expect(await run.result).toMatchObject({ code: 7, stdout: expect.not.stringContaining('SIGTERM') });
  await route.stop();
});

test('if redis-baton itself is stopped, the command is dead before the next hold', async () => {
  const run = baton(['run', 'job', '--watchdog', '3s', '--', ...FAMILY]);
  const pids = await pidsOf(run);
  void run.kill('SIGSTOP');
  expect(await job().withLock(() => pids.filter(isRunning))).toEqual([]);
  void run.kill('SIGCONT');
  expect((await run.result).code).toBe(76);
});

test('if redis-baton itself gets SIGKILL, the command ends while the lock is still held', async () => {
  const run = baton(['run', 'job', '--', ...FAMILY]);
  const pids = await pidsOf(run);
  await run.kill('SIGKILL');
  await until(() => !pids.some(isRunning));
  expect(await job().forceUnlock()).toBe(true);
});

describe('at a terminal', () => {
  test('Ctrl-C reaches the command once', async () => {
    const run = atTerminal(['run', 'job', '--', ...STUBBORN]);
    await run.prints(/ready/);
    const [{ pid }] = (await job().inspect()).holders;
    // Frozen, it cannot send a second signal so soon that the two would merge.
    process.kill(pid, 'SIGSTOP');
    run.type('\x03');
    await run.prints(/got SIGINT/);
    process.kill(pid, 'SIGCONT');
    // The first of these may overtake the pending SIGINT; the second cannot.
    for (const signal of ['SIGTERM', 'SIGHUP']) {
      process.kill(pid, signal);
      await run.prints(new RegExp(signal));
    }
    run.type('\n');
    expect((await run.result).code).toBe(7);
    expect(run.stdout.match(/SIG\w+/g)).toEqual(['SIGINT', 'SIGTERM', 'SIGHUP']);
  });

  test('a wait shows its place in the queue, and then the command can prompt on /dev/tty', async () => {
    const hold = await job().acquire();
    const ahead = new AbortController();
    job()
      .acquire({ signal: ahead.signal })
      .catch(() => {});
    await queued('job', 1);
    const run = atTerminal([
      'run',
      'job',
      '--',
      'sh',
      '-c',
      'echo name?; read name </dev/tty; echo "hi $name"',
    ]);
    await run.prints(new RegExp(`Waiting for "job": position 2 of 2, held by pid ${process.pid}`));
    ahead.abort();
    await run.prints(/position 1 of 1/);
    await hold.release();
    await run.prints(/name\?/);
    run.type('you\n');
    expect((await run.result).code).toBe(0);
    expect(run.stdout.split('\x1b[K').at(-1)).toMatch(/^\S*name\?\s+you\s+hi you\s+$/);
  });
});
