// The project's speed targets, as ratios to a rival in the same run.
import { RELEASE } from '../../testbed';
import { CONTENDERS, WORKLOADS, type PeersResults } from '../suites/peers';
import { bestOf, FIGURES, labelOf, valueOf, type Figure } from './figures';
import { table, times, verdict } from './format';

type Lock = 'getLock' | 'getFairLock';
type Rival = 'best peer' | 'release' | 'Java';
type Target = [lock: Lock, figure: Figure, rival: Rival, ratio: number];

/** Nothing may take more than 10% longer than in the last release. */
export const TIME_BESIDE_RELEASE = 1.1;
export const THROUGHPUT_BESIDE_RELEASE = 1 / TIME_BESIDE_RELEASE;

const BOTH: Lock[] = ['getLock', 'getFairLock'];

const keepsUp = (locks: Lock[], ...figures: Figure[]): Target[] =>
  figures.flatMap((figure) => {
    const ratio = FIGURES[figure].higherWins ? THROUGHPUT_BESIDE_RELEASE : TIME_BESIDE_RELEASE;
    return locks.map((lock): Target => [lock, figure, 'release', ratio]);
  });

// Where nobody waits, the two locks run the same code.
const TARGETS: Record<string, Target[]> = {
  single: [['getLock', 'throughput', 'best peer', 0.85], ...keepsUp(['getLock'], 'throughput', 'scriptUs')],
  nested: [['getLock', 'throughput', 'Java', 2.5], ...keepsUp(['getLock'], 'throughput')],
  distinct: [['getLock', 'throughput', 'best peer', 2.5], ...keepsUp(['getLock'], 'throughput')],
  contended: [
    ['getLock', 'throughput', 'best peer', 1.3],
    ['getFairLock', 'throughput', 'best peer', 0.7],
    ...keepsUp(BOTH, 'throughput', 'scriptUs', 'longestWaitMs'),
  ],
  latency: [
    ['getLock', 'throughput', 'best peer', 1.5],
    ['getFairLock', 'throughput', 'best peer', 1.1],
    ...keepsUp(BOTH, 'throughput', 'longestWaitMs'),
  ],
  paced: [
    ['getLock', 'idleMs', 'best peer', 1 / 2],
    ['getFairLock', 'idleMs', 'best peer', 1 / 1.3],
    ...keepsUp(BOTH, 'throughput', 'longestWaitMs'),
  ],
};

const NODE_PEERS = Object.keys(CONTENDERS).filter((id) => 'peer' in CONTENDERS[id]!);

const rivalsOf = (lock: Lock, rival: Rival): string[] =>
  ({ 'best peer': NODE_PEERS, release: [`released-${lock}`], Java: ['redisson'] })[rival];

/** The cells for a target and its result. */
export const judge = (ratio: number, target: number, higherWins: boolean): string[] => [
  `${higherWins ? 'at least' : 'at most'} ${times(target)}`,
  verdict(higherWins ? ratio >= target : ratio <= target),
];

/** Leaves out a target whose lock or rival did not run. */
export function targetsTable(figures: PeersResults['figures']): string {
  const rows = Object.entries(figures).flatMap(([workload, standings]) =>
    TARGETS[workload]!.flatMap(([lock, figure, rival, target]) => {
      const rivals = rivalsOf(lock, rival).filter((id) => id in standings);
      if (!(lock in standings) || rivals.length === 0) return [];
      const { name, higherWins } = FIGURES[figure];
      const best = bestOf(standings, figure, rivals);
      const ratio = valueOf(standings, lock, figure) / valueOf(standings, best, figure);
      const beside = rival === 'release' ? RELEASE : labelOf(best);
      return [[`${name} of \`${lock}\``, beside, times(ratio), ...judge(ratio, target, higherWins)]];
    }).map((cells, i) => [i === 0 ? `${WORKLOADS[workload]!.title} (\`${workload}\`)` : '', ...cells]),
  );
  return table(['Workload', 'Figure', 'Beside', 'Measured', 'Target', 'Result'], rows);
}
