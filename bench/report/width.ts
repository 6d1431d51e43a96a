import { RELEASE } from '../../testbed';
import { CONTENDERS, WORKLOADS, type WidthRow } from '../suites/width';
import { labelOf } from '../workers/entrants';
import type { Report } from './docs';
import { number, paragraphs, table, times, verdict } from './format';
import { judge } from './targets';

const QUORUM_BESIDE_REDLOCK = 0.8;
/** One to take the lock, and one to release it. */
const MULTI_LOCK_SCRIPTS = 2;

const tenths = (value: number): string => number(Math.round(value * 10) / 10);

/** The quorum's target is judged on the figure in its row. */
function featureRow({ feature, load, current, released, peer }: WidthRow): string[] {
  const ratio = current.throughput / peer.throughput;
  const hasTarget = feature === 'quorum' && load === 'one';
  const target = hasTarget ? ` (target ${judge(ratio, QUORUM_BESIDE_REDLOCK, true).join(': ')})` : '';
  return [
    CONTENDERS[feature]!.label,
    WORKLOADS[load].title,
    number(current.throughput),
    released ? times(current.throughput / released.throughput) : '-',
    labelOf(CONTENDERS[feature]!.peer),
    times(ratio) + target,
    tenths(current.redisUs),
    tenths(peer.redisUs),
  ];
}

function targetRows({ feature, load, current, released }: WidthRow): string[][] {
  const { label } = CONTENDERS[feature]!;
  if (load === 'queued' && released) {
    const ratio = current.longestWaitMs! / released.longestWaitMs!;
    return [[`${label}: longest wait beside ${RELEASE}`, times(ratio), ...judge(ratio, 1, false)]];
  }
  if (feature === 'multi-2' && load === 'one') {
    const scripts = Math.round(current.scripts);
    const met = scripts <= MULTI_LOCK_SCRIPTS;
    return [
      [
        `${label}: scripts to take and release it`,
        `${scripts}`,
        `at most ${MULTI_LOCK_SCRIPTS}`,
        verdict(met),
      ],
    ];
  }
  return [];
}

export const reportWidth = (rows: WidthRow[]): Report => ({
  details: paragraphs(
    table(
      [
        'Feature',
        'Callers',
        'Holds/s',
        `Beside ${RELEASE}`,
        'Peer',
        'Beside the peer',
        'Redis CPU, µs',
        "The peer's, µs",
      ],
      rows.map(featureRow),
    ),
    table(['Figure', 'Measured', 'Target', 'Result'], rows.flatMap(targetRows)),
  ),
});
