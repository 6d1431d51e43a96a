// Starts and ends the Node processes that are measured.
import { join } from 'node:path';
import { CACHE, startChild, type Child, type Methods } from '../testbed';

export const OUTPUT = join(CACHE, 'bench');
export const PROFILES = join(OUTPUT, 'profiles');

interface WorkerOptions {
  /** If given, the name under which the process leaves a CPU profile. */
  profile?: string;
  execArgv?: string[];
}

export function startWorker<Script extends Methods>(
  script: string,
  { profile, execArgv = [] }: WorkerOptions = {},
): Child<Script> {
  const profiling = profile
    ? [
        '--cpu-prof',
        `--cpu-prof-dir=${PROFILES}`,
        `--cpu-prof-name=${profile}.cpuprofile`,
        `--require=${require.resolve('./workers/exit-on-signal')}`,
      ]
    : [];
  return startChild(require.resolve(`./workers/${script}`), { execArgv: [...execArgv, ...profiling] });
}

export const stopWorkers = (workers: Pick<Child, 'kill'>[]): Promise<unknown> =>
  Promise.all(workers.map((worker) => worker.kill('SIGTERM')));
