// The same workloads on redis-baton, on its last release and on the other libraries.
import { spawnSync } from 'node:child_process';
import { buildJava, connect, missingJavaTools, startSingle, type Description } from '../../testbed';
import { JavaContender, type JavaLock } from '../java';
import { measureFresh } from '../measure';
import type { Options } from '../options';
import { startWorker, stopWorkers } from '../processes';
import { interleave, median, type Medians } from '../rounds';
import type { DelayProxy } from '../workers/delay-proxy';
import type { Entrant } from '../workers/entrants';
import type { Figures, Workload } from '../workload';

export type Contender = Entrant | { java: JavaLock };

export const CONTENDERS: Record<string, Contender> = {
  getLock: { way: 'getLock', build: 'current' },
  getFairLock: { way: 'getFairLock', build: 'current' },
  'released-getLock': { way: 'getLock', build: 'released' },
  'released-getFairLock': { way: 'getFairLock', build: 'released' },
  'redis-semaphore': { peer: 'redis-semaphore' },
  'redis-semaphore-pipelined': { peer: 'redis-semaphore-pipelined' },
  redlock: { peer: 'redlock' },
  verrou: { peer: 'verrou' },
  'node-redisson': { peer: 'node-redisson' },
  redisson: { java: 'plain' },
  'redisson-fair': { java: 'fair' },
};

interface PeersWorkload extends Workload {
  /** Whether the callers reach Redis through the proxy. */
  delayed?: boolean;
  /** Who takes part. */
  among: string[];
}

/** By contender. */
export type Standings = Record<string, Medians<Figures>>;

export interface PeersResults {
  /** By workload. */
  figures: Record<string, Standings>;
  roundTripMs: { direct: number; delayed: number };
  java?: string;
}

const DELAY_MS = 1;
const PINGS = 200;

const allBut = (...ids: string[]): string[] => Object.keys(CONTENDERS).filter((id) => !ids.includes(id));
/** It gains nothing unless many commands are under way at once. */
const PIPELINED = 'redis-semaphore-pipelined';
/** Where nobody waits, these measure like their plain locks. */
const FAIR_RIVALS = ['released-getFairLock', 'redisson-fair'];

const FREE = { processes: 1, body: 'empty', warmupMs: 1000, ms: 600 } as const;
const CONTENDED: PeersWorkload = {
  title: '32 callers in 4 processes, one name',
  processes: 4,
  callers: 8,
  oneName: true,
  body: 'counter',
  among: allBut(PIPELINED),
  warmupMs: 1500,
  ms: 1500,
};
// These mostly wait, for the network or for timers, so compiled code matters less.
const SLOW = { warmupMs: 600 };

export const WORKLOADS: Record<string, PeersWorkload> = {
  single: { ...FREE, title: 'One caller', callers: 1, among: allBut(PIPELINED, ...FAIR_RIVALS) },
  nested: {
    ...FREE,
    ...SLOW,
    title: `One caller, three levels of nesting, ${DELAY_MS} ms each way`,
    callers: 1,
    levels: 3,
    delayed: true,
    among: ['getLock', 'released-getLock', 'redisson'],
  },
  distinct: { ...FREE, title: '256 callers, distinct names', callers: 256, among: allBut(...FAIR_RIVALS) },
  contended: CONTENDED,
  latency: { ...CONTENDED, ...SLOW, title: `32 callers, one name, ${DELAY_MS} ms each way`, delayed: true },
  paced: {
    ...CONTENDED,
    ...SLOW,
    title: '8 callers that hold for 2 ms and rest for 5',
    callers: 2,
    body: 'sleep',
    holdMs: 2,
    restMs: 5,
  },
};

async function pingMs(route: Description): Promise<number> {
  const { redis, close } = connect(route);
  const times: number[] = [];
  for (let i = 0; i < PINGS; i++) {
    const sent = performance.now();
    await redis.ping();
    times.push(performance.now() - sent);
  }
  close();
  return median(times);
}

function describeJava(classPath: string, warmupMs: number): string {
  const [runtime] = spawnSync('java', ['--version'], { encoding: 'utf8' }).stdout.split('\n');
  const version = /redisson-([\d.]+)\.jar/.exec(classPath)?.[1];
  return `Java is Redisson ${version} on ${runtime}, warmed up for ${warmupMs / 1000} s.`;
}

const takesPart = (id: string, workload: string): boolean => WORKLOADS[workload]!.among.includes(id);
const isNode = (id: string): boolean => !('java' in CONTENDERS[id]!);

export async function run(options: Options): Promise<PeersResults> {
  const workloads = options.workloads(WORKLOADS);
  const missing = missingJavaTools();
  const wanted = options
    .contenders(CONTENDERS)
    .filter((id) => (options.java || isNode(id)) && workloads.some((name) => takesPart(id, name)));
  const ids = wanted.filter((id) => missing.length === 0 || isNode(id));
  let java =
    ids.length < wanted.length
      ? `Java Redisson was left out: PATH has no ${missing.join(' and no ')}.`
      : undefined;
  if (ids.length === 0) throw new Error(java ?? 'None of those contenders takes part in those workloads.');

  const jvms = new Map<string, JavaContender>();
  const deployment = await startSingle();
  const proxy = startWorker<DelayProxy>('delay-proxy');
  try {
    const direct = deployment.description;
    const node = direct.nodes[0]!;
    const delayed = { ...direct, nodes: [{ ...node, port: await proxy.call('listen', node, DELAY_MS) }] };
    const roundTripMs = { direct: await pingMs(direct), delayed: await pingMs(delayed) };

    let classPath: string | undefined;
    for (const id of ids) {
      const contender = CONTENDERS[id]!;
      if (!('java' in contender)) continue;
      console.error(`${id}: warming up`);
      classPath ??= buildJava();
      java = describeJava(classPath, options.javaWarmupMs);
      const jvm = new JavaContender(classPath, contender.java, CONTENDED.processes);
      jvms.set(id, jvm);
      await jvm.warmUp(deployment, CONTENDED, options.javaWarmupMs);
    }

    const figures: PeersResults['figures'] = {};
    for (const name of workloads) {
      const workload = WORKLOADS[name]!;
      const setting = {
        deployment,
        route: workload.delayed ? delayed : direct,
        workload: options.timed(workload),
      };
      const entrants = ids.filter((id) => takesPart(id, name));
      if (entrants.length === 0) continue;
      figures[name] = await interleave(name, entrants, options.rounds, (id, round) => {
        const contender = CONTENDERS[id]!;
        if ('java' in contender) return jvms.get(id)!.measure(setting);
        return measureFresh(
          contender,
          setting,
          'way' in contender ? options.profile(name, id, round) : undefined,
        );
      });
    }
    return { figures, roundTripMs, java };
  } finally {
    await Promise.all([stopWorkers([proxy]), ...[...jvms.values()].map((jvm) => jvm.stop())]);
    await deployment.stop();
  }
}
