import { QUEUE_SIZES, SCRIPT_LIMIT_US, type GrowthResults, type SlowScripts } from '../suites/growth';
import type { Heap, Held, Names } from '../workers/growth';
import type { Report } from './docs';
import { number, paragraphs, table, times, verdict } from './format';

const MAX_COST_RATIO = 1.5;
const MAX_SHARE_OF_A_CORE = 0.3;
const MAX_BYTES_A_LOCK = 2048;
// About a byte an acquisition: less than anything that could be left behind.
const MAX_HEAP_GROWTH_BYTES = 1e6;

const COSTS = {
  'handOver.us': 'Hand-over, time taken',
  'handOver.scriptUs': 'Hand-over, script time',
  'cancellation.us': 'Cancellation, time taken',
  'cancellation.scriptUs': 'Cancellation, script time',
  'heartbeat.clientUs': 'Heartbeat, client CPU',
  'heartbeat.scriptUs': 'Heartbeat, script time',
};

const percent = (share: number): string => `${number(100 * share)}%`;

function costsTable(waiters: NonNullable<GrowthResults['waiters']>): string {
  const rows = Object.entries(COSTS).map(([figure, label]) => {
    const [few, many] = QUEUE_SIZES.map((size) => waiters[size]![figure]) as [number, number];
    return [label, number(few), number(many), times(many / few), verdict(many / few <= MAX_COST_RATIO)];
  });
  const sizes = QUEUE_SIZES.map((size) => `${number(size)} waiters`);
  return table(['Cost, µs', ...sizes, 'Ratio', `Within ${MAX_COST_RATIO}x`], rows);
}

function longestScriptRow(during: string, runs: SlowScripts[]): string[] {
  const longestUs = Math.max(...runs.map((run) => run.longestScriptUs));
  const slow = runs.reduce((total, run) => total + run.slowScripts, 0);
  return [
    `Longest script, ${during}`,
    `${number(longestUs / 1000)} ms${slow > 0 ? ` (${slow} over the target)` : ''}`,
    `${SCRIPT_LIMIT_US / 1000} ms`,
    verdict(slow === 0),
  ];
}

function heldRows(held: Held & SlowScripts): string[][] {
  const { count, kept, heldMs, bytesEach, clientShare, redisShare } = held;
  const locks = `${number(count)} held locks`;
  return [
    [
      `Still held after ${heldMs / 1000} s, of ${locks}`,
      kept.toLocaleString('en-US'),
      'all',
      verdict(kept === count),
    ],
    ['Heap for each', `${number(bytesEach)} bytes`, '2 KB', verdict(bytesEach < MAX_BYTES_A_LOCK)],
    [
      'Renewing them, share of a core',
      `client ${percent(clientShare)}, Redis ${percent(redisShare)}`,
      '',
      '',
    ],
    longestScriptRow(locks, [held]),
  ];
}

const namesRows = ({ count, redisShare, medianDelayMs, longestDelayMs }: Names): string[][] => [
  [
    `A client waits for ${number(count)} names: its share of a Redis core`,
    percent(redisShare),
    `under ${percent(MAX_SHARE_OF_A_CORE)}`,
    verdict(redisShare < MAX_SHARE_OF_A_CORE),
  ],
  [
    'Its wait for a free lock meanwhile',
    `median ${number(medianDelayMs)} ms, longest ${number(longestDelayMs)} ms`,
    '',
    '',
  ],
];

function heapRow({ count, bytes }: Heap): string[] {
  const [first, last] = [bytes[0]!, bytes.at(-1)!];
  return [
    `Heap after ${number(count / bytes.length)} and ${number(count)} acquisitions`,
    `${number(first / 1e6)} MB, ${number(last / 1e6)} MB`,
    `under ${MAX_HEAP_GROWTH_BYTES / 1e6} MB more`,
    verdict(last - first < MAX_HEAP_GROWTH_BYTES),
  ];
}

export function reportGrowth({ waiters, held, names, heap }: GrowthResults): Report {
  const [, longest] = QUEUE_SIZES;
  const details = paragraphs(
    waiters && costsTable(waiters),
    table(
      ['Figure', 'Measured', 'Target', 'Result'],
      [
        ...(waiters ? [longestScriptRow(`${number(longest)} waiters`, waiters[longest]!.runs)] : []),
        ...(held ? heldRows(held) : []),
        ...(names ? namesRows(names) : []),
        ...(heap ? [heapRow(heap)] : []),
      ],
    ),
  );
  return { details };
}
