const { QUEUE_SIZES, SCRIPT_LIMIT_US } = require('../suites/growth');
const { number, paragraphs, table, verdict } = require('./format');

const MAX_COST_RATIO = 1.5;
const MAX_BYTES_A_LOCK = 2048;
// About a byte an acquisition: less than anything that could be left behind.
const MAX_HEAP_GROWTH_BYTES = 1e6;

const COSTS = {
  'handOver.us': 'Hand-over, time',
  'handOver.clientUs': 'Hand-over, Node CPU',
  'handOver.redisUs': 'Hand-over, in Redis scripts',
  'cancellation.us': 'Cancellation, time',
  'cancellation.clientUs': 'Cancellation, Node CPU',
  'cancellation.redisUs': 'Cancellation, in Redis scripts',
  'heartbeat.clientUs': 'Heartbeat, Node CPU',
  'heartbeat.redisUs': 'Heartbeat, in Redis scripts',
};

function costsTable(waiters) {
  const rows = Object.entries(COSTS).map(([figure, label]) => {
    const [few, many] = QUEUE_SIZES.map((size) => waiters[size][figure]);
    return [
      label,
      number(few),
      number(many),
      `${number(many / few)}x`,
      verdict(many / few <= MAX_COST_RATIO),
    ];
  });
  const sizes = QUEUE_SIZES.map((size) => `${number(size)} waiters`);
  return table(['Cost, µs', ...sizes, 'Ratio', `Within ${MAX_COST_RATIO}x`], rows);
}

function longestScriptRow(during, runs) {
  const longestUs = Math.max(...runs.map((run) => run.longestScriptUs));
  const slow = runs.reduce((total, run) => total + run.slowScripts, 0);
  return [
    `Longest script, ${during}`,
    `${number(longestUs / 1000)} ms${slow > 0 ? ` (${slow} over the target)` : ''}`,
    `${SCRIPT_LIMIT_US / 1000} ms`,
    verdict(slow === 0),
  ];
}

function heldRows(held) {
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
      `Node ${number(100 * clientShare)}%, Redis ${number(100 * redisShare)}%`,
      '',
      '',
    ],
    longestScriptRow(locks, [held]),
  ];
}

function heapRow({ count, bytes }) {
  const [first, last] = [bytes[0], bytes.at(-1)];
  return [
    `Heap after ${number(count / bytes.length)} and ${number(count)} acquisitions`,
    `${number(first / 1e6)} MB, ${number(last / 1e6)} MB`,
    `under ${MAX_HEAP_GROWTH_BYTES / 1e6} MB more`,
    verdict(last - first < MAX_HEAP_GROWTH_BYTES),
  ];
}

module.exports = function reportGrowth({ waiters, held, heap }) {
  const longest = QUEUE_SIZES.at(-1);
  return paragraphs(
    waiters && costsTable(waiters),
    table(
      ['Figure', 'Measured', 'Target', 'Result'],
      [
        ...(waiters ? [longestScriptRow(`${number(longest)} waiters`, waiters[longest].runs)] : []),
        ...(held ? heldRows(held) : []),
        ...(heap ? [heapRow(heap)] : []),
      ],
    ),
  );
};
