// A server for the test file, a client for each test, and the built command as a real process.
import { spawn } from 'node:child_process';
import { join } from 'node:path';
import { createLocks } from 'redis-baton';
import { bin } from '../../package.json';
import { assertNoLeaks, startSingle, until } from '../support';
import { supervise } from '../support/cleanup';

export const BATON = [process.execPath, join(__dirname, '../..', bin['redis-baton'])];
/** Patience with Redis that is enough on a loaded machine. */
const PATIENT = ['--timeout', '20s'];

const shellWords = (words) => words.map((word) => `'${word.replaceAll("'", `'\\''`)}'`).join(' ');

export function useRedis(options?) {
  const world = {
    redis: undefined,
    locks: undefined,

    /** Without a terminal, even if jest has one. */
    start([file, ...args], env = {}) {
      const child = spawn(file, args, {
        env: { ...process.env, REDIS_URL: world.redis.url, ...env },
        detached: true,
      });
      const run = { child, stdout: '', stderr: '', kill: supervise(child).kill };
      for (const name of ['stdout', 'stderr'])
        child[name].setEncoding('utf8').on('data', (text) => (run[name] += text));
      return Object.assign(run, {
        prints: (pattern) => until(() => pattern.exec(run.stdout), { what: `${pattern} in the output` }),
        type: (keys) => child.stdin.write(keys),
        result: new Promise((resolve) =>
          child.on('close', (code, signal) =>
            resolve({ code, signal, stdout: run.stdout, stderr: run.stderr }),
          ),
        ),
      });
    },

    baton: (args) => world.start([...BATON, ...PATIENT, ...args]),

    /** On a pseudo-terminal, which `script` provides. All output comes as `stdout`. */
    atTerminal: (args) => {
      const command = [...BATON, ...PATIENT, ...args];
      const script =
        process.platform === 'linux'
          ? ['-qefc', `trap : INT; ${shellWords(command)}; exit $?`, '/dev/null']
          : ['-q', '/dev/null', ...command];
      return world.start(['script', ...script], { SHELL: '/bin/sh' });
    },

    queued: (name, length) =>
      until(async () => (await world.locks.getLock(name).inspect()).waiters.length === length),
  };

  beforeAll(async () => (world.redis = await startSingle(options)));
  beforeEach(() => void (world.locks = createLocks({ redis: world.redis.url, label: 'test' })));
  afterEach(async () => {
    await world.locks.close({ drainMs: 0 });
    await assertNoLeaks(world.redis);
  });
  return world;
}
