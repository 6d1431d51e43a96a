// Whether the costs stay flat as queues, held locks, awaited names and uptime grow.
import { spawnSync } from 'node:child_process';
import { startSingle, type Remote, type Single } from '../../testbed';
import type { Options } from '../options';
import { startWorker, stopWorkers } from '../processes';
import { interleave, type Medians } from '../rounds';
import type { GrowthProcess, Heap, Held, Names, QueueCosts } from '../workers/growth';

export const QUEUE_SIZES = [100, 10_000] as const;
export const SCRIPT_LIMIT_US = 5000;
const LOGGED_US = 200;
// A collector that tidies up in the background would be taken for the work of heartbeats.
const V8_FLAGS = ['--expose-gc', '--no-concurrent-sweeping', '--no-memory-reducer'];

/** What SLOWLOG saw of the scripts. */
export type SlowScripts = { longestScriptUs: number; slowScripts: number };

export interface GrowthResults {
  /** By the size of the queue. */
  waiters?: Record<string, Medians<QueueCosts & SlowScripts>>;
  held?: Held & SlowScripts;
  names?: Names;
  heap?: Heap;
}

type SlowLogEntry = [id: number, time: number, us: number, args: [command: string]];

/** SLOWLOG would count the time for which Node's threads push Redis off its core. Only Linux has `taskset`. */
function pin(pid: number | undefined, core: number): void {
  spawnSync('taskset', ['--all-tasks', '--cpu-list', '--pid', String(core), String(pid)]);
}

async function inFreshProcess<Figures>(
  { admin }: Single,
  profile: string | undefined,
  use: (worker: Remote<GrowthProcess>) => Promise<Figures>,
): Promise<Figures & SlowScripts> {
  const worker = startWorker<GrowthProcess>('growth', { profile, execArgv: V8_FLAGS });
  try {
    pin(worker.pid, 1);
    await admin.slowlog('RESET');
    const figures = await use(worker);
    const log = (await admin.slowlog('GET', -1)) as SlowLogEntry[];
    const durations = log.filter(([, , , [command]]) => /^eval/i.test(command)).map(([, , us]) => us);
    return {
      ...figures,
      longestScriptUs: durations.reduce((a, b) => Math.max(a, b), LOGGED_US),
      slowScripts: durations.filter((us) => us > SCRIPT_LIMIT_US).length,
    };
  } finally {
    await stopWorkers([worker]);
    await admin.flushall();
  }
}

const oneRun =
  (method: 'held' | 'names' | 'heap', count: number) =>
  (deployment: Single, options: Options): Promise<unknown> => {
    console.error(`${method}: one run`);
    return inFreshProcess(deployment, options.profile(method, 'getLock', 1), (worker) =>
      worker.call(method, deployment.description, count),
    );
  };

export const WORKLOADS = {
  waiters: (deployment: Single, options: Options): Promise<GrowthResults['waiters']> =>
    interleave('waiters', QUEUE_SIZES, options.rounds, (size, round) =>
      inFreshProcess(deployment, options.profile('waiters', size, round), async (worker) => {
        // Or filling the long queue would warm up the code for that one alone.
        await worker.call('queue', deployment.description, 1000, { heartbeats: 0 });
        return worker.call('queue', deployment.description, size, { heartbeats: 1 });
      }),
    ),
  held: oneRun('held', 100_000),
  names: oneRun('names', 100_000),
  heap: oneRun('heap', 1_000_000),
};

export async function run(options: Options): Promise<GrowthResults> {
  const deployment = await startSingle({
    args: ['--slowlog-log-slower-than', LOGGED_US, '--slowlog-max-len', 100_000],
  });
  try {
    pin(deployment.server.pid, 0);
    const results: Record<string, unknown> = {};
    for (const name of options.workloads(WORKLOADS))
      results[name] = await WORKLOADS[name](deployment, options);
    return results;
  } finally {
    await deployment.stop();
  }
}
