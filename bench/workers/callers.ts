// A process of callers that take a lock in a loop. Callers.java is its twin for Redisson.
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { answerCalls, connect, type Clients, type Description } from '../../testbed';
import type { Workload } from '../workload';
import { wayOf, type Body, type Entrant, type Hold } from './entrants';

export interface Report {
  calls: number;
  /** The times of entry and exit, in pairs. Only where the callers share a name. */
  holds: number[];
  longestWaitMs: number;
  cpuUs: number;
  probeFailed: boolean;
}

const PROBE_MS = 20;

/** Milliseconds on the clock that all processes of the machine share. */
function now(): number {
  const [seconds, nanoseconds] = process.hrtime();
  return seconds * 1e3 + nanoseconds / 1e6;
}

let hold: Hold;
let data: Clients['redis'];
let probeFailed = false;

const BODIES: Record<Workload['body'], (workload: Workload) => unknown> = {
  empty: () => {},
  turn: () => nextTurn(),
  sleep: ({ holdMs }) => sleep(holdMs),
  counter: async () => data.set('counter', Number(await data.get('counter')) + 1),
};

/** Sends in one caller too many, since callers on distinct names would never show a lock that lets all in. */
function probe(admits: number): void {
  const room = admits === Infinity ? 1 : admits;
  const name = `probe:${process.pid}`;
  let inside = 0;
  const body = async (): Promise<void> => {
    probeFailed ||= ++inside > room;
    await sleep(PROBE_MS);
    inside--;
  };
  for (let i = 0; i < room; i++) void hold(name, body);
  void (hold.rival ?? hold)(name, body);
}

/** Wraps `body` in so many more holds of the name. */
const nested = (name: string, body: Body, levels: number): Body => {
  if (levels === 0) return body;
  const inner = nested(name, body, levels - 1);
  return () => hold(name, inner);
};

/** Runs the callers until `to`, and reports on the time since `from`. Waits still open are left open. */
async function run(workload: Workload, from: number, to: number): Promise<Report> {
  const { callers, oneName, restMs, levels = 1 } = workload;
  const work = BODIES[workload.body];
  const waitingSince = Array.from({ length: callers }, () => Infinity);
  const holds: number[] = [];
  let calls = 0;
  let inside = 0;
  let longestWaitMs = 0;
  let cpuAtStart: NodeJS.CpuUsage | undefined;
  let cpu: NodeJS.CpuUsage | undefined;

  // Callers look too, since locks in memory never let a timer run.
  const watchClock = (time: number): number => {
    if (time >= from) cpuAtStart ??= process.cpuUsage();
    if (time >= to) cpu ??= process.cpuUsage(cpuAtStart);
    return time;
  };
  const endWait = (caller: number, time: number): void => {
    longestWaitMs = Math.max(longestWaitMs, Math.min(time, to) - Math.max(waitingSince[caller]!, from));
    waitingSince[caller] = Infinity;
  };

  const loop = async (caller: number): Promise<void> => {
    const name = oneName ? 'shared' : `own:${process.pid}:${caller}`;
    const recordedBody = async (): Promise<void> => {
      const entered = now();
      if (entered >= to) return;
      endWait(caller, entered);
      inside++;
      await work(workload);
      inside--;
      holds.push(entered, now());
    };
    let ran = false;
    const body = nested(name, oneName ? recordedBody : () => void (ran = true), levels - 1);
    for (let called = now(); called < to;) {
      if (oneName) waitingSince[caller] = called;
      await hold(name, body);
      if (restMs) await sleep(restMs);
      const returned = watchClock(now());
      if (!oneName && !ran) throw new Error(`The free lock ${name} was refused.`);
      ran = false;
      // A call across an edge counts in part. Callers in step would otherwise be counted in whole waves.
      if (returned > from)
        calls += (Math.min(returned, to) - Math.max(called, from)) / (returned - called || 1);
      called = returned;
    }
  };

  const loops = waitingSince.map((_, caller) => loop(caller));
  for (const edge of [from, to]) while (watchClock(now()) < edge) await sleep(edge - now());
  if (!oneName) await Promise.all(loops);
  while (inside > 0) await sleep(1);
  waitingSince.forEach((_, caller) => endWait(caller, to));
  return { calls, holds, longestWaitMs, cpuUs: cpu!.user + cpu!.system, probeFailed };
}

const methods = {
  async open(entrant: Entrant, deployment: Description): Promise<void> {
    const way = wayOf(entrant);
    hold = await way.open(deployment, 'build' in entrant ? entrant.build : 'current');
    // Every contender's bodies get the same plain connection.
    data = connect(deployment, { lazyConnect: true }).redis;
    await hold(`first:${process.pid}`, () => {});
    probe(way.admits ?? 1);
  },
  now,
  run,
};

export type CallerProcess = typeof methods;
answerCalls(methods);
