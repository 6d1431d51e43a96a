// Every feature, beside the last release and beside the nearest thing that a peer has.
import { startDeployment, type Deployment, type Topology } from '../../testbed';
import { measureFresh } from '../measure';
import type { Options } from '../options';
import { interleave, type Medians } from '../rounds';
import type { Entrant, OurEntrant } from '../workers/entrants';
import { PERMITS } from '../workers/our-ways';
import type { Figures, Workload } from '../workload';

const SHORT = { processes: 1, body: 'empty', warmupMs: 400, ms: 250 } as const;

export const WORKLOADS = {
  one: { ...SHORT, title: 'one', callers: 1 },
  many: { ...SHORT, title: '64, distinct names', callers: 64 },
  queued: { ...SHORT, title: '64, one name', callers: 64, oneName: true, body: 'turn' },
} satisfies Record<string, Workload>;

export type Load = keyof typeof WORKLOADS;

interface Feature {
  label: string;
  way: OurEntrant['way'];
  peer: Entrant;
  loads: Load[];
  /** One server by default. */
  topology?: Topology;
  levels?: number;
}

const MUTEX: Entrant = { peer: 'redis-semaphore' };
/** Stands in where no peer has the feature. */
const PLAIN_LOCK: Entrant = { way: 'getLock', build: 'current' };
const EVERY_LOAD: Load[] = ['one', 'many', 'queued'];

export const CONTENDERS: Record<string, Feature> = {
  leaseMs: { label: 'Fixed lease', way: 'fixedLease', peer: { peer: 'redlock' }, loads: ['one'] },
  tryWithLock: { label: '`tryWithLock`', way: 'tryWithLock', peer: MUTEX, loads: ['one'] },
  acquire: { label: '`acquire`', way: 'handle', peer: MUTEX, loads: ['one'] },
  lock: { label: '`lock`, `unlock`', way: 'lockUnlock', peer: { peer: 'node-redisson' }, loads: ['one'] },
  reentry: { label: '100 levels of nesting', way: 'getLock', levels: 100, peer: PLAIN_LOCK, loads: ['one'] },
  once: { label: '`once`', way: 'once', peer: PLAIN_LOCK, loads: ['one'] },
  resume: {
    label: '`export`, `resume`',
    way: 'exportAndResume',
    peer: { peer: 'redis-semaphore-resumed' },
    loads: ['one', 'many'],
  },
  holdUntilEnd: { label: '`holdUntilEnd`', way: 'holdUntilEnd', peer: PLAIN_LOCK, loads: ['one'] },
  maxHoldMs: { label: '`maxHoldMs`', way: 'maxHoldMs', peer: PLAIN_LOCK, loads: ['one'] },
  read: { label: 'Read lock', way: 'read', peer: PLAIN_LOCK, loads: ['one', 'many'] },
  semaphore: {
    label: `Semaphore of ${PERMITS}`,
    way: 'semaphore',
    peer: { peer: 'redis-semaphore-permits' },
    loads: EVERY_LOAD,
  },
  'multi-2': { label: 'Multi-lock of 2', way: 'multi2', peer: { peer: 'redlock-2' }, loads: ['one', 'many'] },
  'multi-100': { label: 'Multi-lock of 100', way: 'multi100', peer: { peer: 'redlock-100' }, loads: ['one'] },
  latch: {
    label: 'Latch: set, wait, count down',
    way: 'latch',
    peer: PLAIN_LOCK,
    loads: ['one', 'many'],
  },
  cluster: { label: 'Cluster of 3', way: 'getLock', topology: 'cluster', peer: MUTEX, loads: ['many'] },
  replicas: { label: 'One replica', way: 'getLock', topology: 'replicated', peer: MUTEX, loads: ['one'] },
  quorum: {
    label: 'Quorum of 3',
    way: 'getLock',
    topology: 'quorum',
    peer: { peer: 'redlock' },
    loads: EVERY_LOAD,
  },
  memory: { label: 'Memory store', way: 'memory', peer: { peer: 'async-mutex' }, loads: EVERY_LOAD },
};

const SIDES = ['current', 'released', 'peer'] as const;

export type WidthRow = {
  feature: string;
  load: Load;
  current: Medians<Figures>;
  released: Medians<Figures>;
  peer: Medians<Figures>;
};

export async function run(options: Options): Promise<WidthRow[]> {
  const deployments: Partial<Record<Topology, Deployment>> = {};
  const rows: WidthRow[] = [];
  try {
    for (const feature of options.contenders(CONTENDERS)) {
      const { way, peer, loads, levels, topology = 'single' } = CONTENDERS[feature]!;
      for (const load of options.workloads(WORKLOADS).filter((name) => loads.includes(name))) {
        const deployment = (deployments[topology] ??= await startDeployment(topology));
        const setting = {
          deployment,
          route: deployment.description,
          workload: options.timed(WORKLOADS[load]),
        };
        const ours = { ...setting, workload: { ...setting.workload, levels } };
        const figures = await interleave(`${feature}, ${load}`, SIDES, options.rounds, (side, round) =>
          side === 'peer'
            ? measureFresh(peer, setting)
            : measureFresh({ way, build: side }, ours, options.profile(load, `${feature}.${side}`, round)),
        );
        rows.push({ feature, load, ...figures } as WidthRow);
      }
    }
    return rows;
  } finally {
    await Promise.all(Object.values(deployments).map((deployment) => deployment.stop()));
  }
}
