// One run of one workload: drives the processes, checks exclusion and works out the figures.
import assert from 'node:assert';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Deployment, Description, Remote } from '../testbed';
import { startWorker, stopWorkers } from './processes';
import { sum, usageBetween, usageIn, type Usage } from './redis-usage';
import type { CallerProcess, Report } from './workers/callers';
import { wayOf, type Entrant } from './workers/entrants';
import type { Figures, Workload } from './workload';

/** A process of callers, in Node or in Java. */
export type Callers = Remote<Pick<CallerProcess, 'now' | 'run'>>;

export interface Run {
  deployment: Deployment;
  /** How the callers reach the deployment. */
  route: Description;
  workload: Workload;
}

interface Span {
  entered: number;
  exited: number;
}

interface Observed {
  reports: Report[];
  from: number;
  to: number;
  redis: Usage;
}

/** The holds of all processes, in order of entry. */
function holdsOf(reports: Report[]): Span[] {
  const times = reports.flatMap((report) => report.holds);
  const holds = Array.from({ length: times.length / 2 }, (_, i) => ({
    entered: times[2 * i]!,
    exited: times[2 * i + 1]!,
  }));
  return holds.sort((a, b) => a.entered - b.entered);
}

function assertExclusion(holds: Span[], admits: number): void {
  let inside: Span[] = [];
  for (const hold of holds) {
    inside = [...inside.filter(({ exited }) => exited > hold.entered), hold];
    assert(inside.length <= admits, `Exclusion failed: ${inside.length} holders were inside at once.`);
  }
}

async function drive(workers: Callers[], { servers }: Deployment, workload: Workload): Promise<Observed> {
  const { warmupMs, ms } = workload;
  const usageAfter = async (delayMs: number): Promise<Usage> => {
    await sleep(delayMs);
    return usageIn(await Promise.all(servers.map((server) => server.info('all'))));
  };
  const from = (await workers[0]!.call('now')) + warmupMs;
  const to = from + ms;
  const [reports, atStart, atEnd] = await Promise.all([
    Promise.all(workers.map((worker) => worker.call('run', workload, from, to))),
    usageAfter(warmupMs),
    usageAfter(warmupMs + ms),
  ]);
  return { reports, from, to, redis: usageBetween(atStart, atEnd) };
}

/** Free locks get the code compiled, which a few hundred contended turns would not. */
export async function warmUp(workers: Callers[], deployment: Deployment, ms: number): Promise<void> {
  const free = { title: 'Warm-up', processes: workers.length, callers: 4, body: 'empty' } as const;
  await drive(workers, deployment, { ...free, warmupMs: 0, ms });
}

export async function measure(
  workers: Callers[],
  deployment: Deployment,
  workload: Workload,
  admits = 1,
): Promise<Figures> {
  const { admin } = deployment.servers[0]!;
  if (workload.body === 'counter') await admin.del('counter');
  const { reports, from, to, redis } = await drive(workers, deployment, workload);

  const holds = holdsOf(reports);
  assert(!reports.some((report) => report.probeFailed), 'Exclusion failed: the probe got in.');
  assertExclusion(holds, admits);
  if (workload.body === 'counter')
    assert.equal(Number(await admin.get('counter')), holds.length, 'An update was lost.');

  const count = workload.oneName
    ? holds.filter(({ entered }) => entered >= from).length
    : sum(reports.map((report) => report.calls));
  // A contender that stalls for the whole run has one long gap.
  const perHold = (total: number): number => total / Math.max(count, 1);
  const heldMs = sum(
    holds.map(({ entered, exited }) => Math.max(0, Math.min(exited, to) - Math.max(entered, from))),
  );
  return {
    throughput: (count * 1000) / workload.ms,
    ...(workload.oneName && {
      idleMs: perHold(workload.ms - heldMs),
      longestWaitMs: Math.max(...reports.map((report) => report.longestWaitMs)),
    }),
    clientUs: perHold(sum(reports.map((report) => report.cpuUs))),
    redisUs: perHold(redis.cpuUs),
    scriptUs: perHold(redis.scriptUs),
    scripts: perHold(redis.scripts),
  };
}

/** Measures a Node contender in processes of its own. */
export async function measureFresh(
  entrant: Entrant,
  { deployment, route, workload }: Run,
  profile?: string,
): Promise<Figures> {
  const workers = Array.from({ length: workload.processes }, (_, i) =>
    startWorker<CallerProcess>('callers', { profile: profile && `${profile}.process${i + 1}` }),
  );
  try {
    await Promise.all(workers.map((worker) => worker.call('open', entrant, route)));
    // Half of the warm-up of a contended workload goes to free locks.
    const freeMs = workload.processes > 1 ? workload.warmupMs / 2 : 0;
    if (freeMs > 0) await warmUp(workers, deployment, freeMs);
    const { admits } = wayOf(entrant);
    return await measure(workers, deployment, { ...workload, warmupMs: workload.warmupMs - freeMs }, admits);
  } finally {
    await stopWorkers(workers);
    await Promise.all((await deployment.primaries()).map(({ admin }) => admin.flushall()));
  }
}
