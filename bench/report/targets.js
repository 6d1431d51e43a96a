// The project's speed targets, as ratios to a rival in the same run.
const { CONTENDERS } = require('../workers/contenders');
const { FIGURES, bestOf, labelOf } = require('./figures');
const { number, table, verdict } = require('./format');

const both = (limits) => ({ getLock: limits, getFairLock: limits });

const BESIDE_BEST_NODE_PEER = {
  single: both({ throughput: 0.9 }),
  distinct: both({ throughput: 2 }),
  contended: {
    getLock: { throughput: 1.2, idleMs: 1 / 2, longestWaitMs: 1 / 8 },
    getFairLock: { throughput: 0.75, longestWaitMs: 1 / 5 },
  },
  latency: {
    getLock: { throughput: 1.4, idleMs: 1 / 4 },
    getFairLock: { throughput: 1, longestWaitMs: 1 / 5 },
  },
  paced: {
    getLock: { idleMs: 1 / 3, longestWaitMs: 1 / 5 },
    getFairLock: { idleMs: 1 / 2, longestWaitMs: 1 / 5 },
  },
};

// Where the body takes most of the time, no lock can double the throughput.
const BESIDE_JAVA_FAIR_LOCK = {
  contended: both({ throughput: 2 }),
  latency: both({ idleMs: 1 / 2 }),
  paced: both({ idleMs: 1 / 2 }),
};

function rowsFor(targets, isRival, figures) {
  return Object.entries(figures).flatMap(([workload, results]) => {
    const rivals = Object.keys(results).filter(isRival);
    const ours = Object.entries(targets[workload] ?? {}).filter(([id]) => results[id] && rivals.length > 0);
    return ours.flatMap(([id, limits]) =>
      Object.entries(limits).map(([figure, limit]) => {
        const { name, higherWins } = FIGURES[figure];
        const rival = bestOf(results, figure, rivals);
        const ratio = results[id][figure] / results[rival][figure];
        const show = (value) => (higherWins || value >= 1 ? `${number(value)}x` : `1/${number(1 / value)}`);
        const met = higherWins ? ratio >= limit : ratio <= limit;
        return [workload, id, name, labelOf(rival), show(limit), show(ratio), verdict(met)];
      }),
    );
  });
}

const targetsTable = (figures) =>
  table(
    ['Workload', 'Lock', 'Figure', 'Beside', 'Target', 'Measured', 'Result'],
    [
      ...rowsFor(BESIDE_BEST_NODE_PEER, (id) => CONTENDERS[id].package, figures),
      ...rowsFor(BESIDE_JAVA_FAIR_LOCK, (id) => CONTENDERS[id].java === 'fair', figures),
    ],
  );

module.exports = { targetsTable };
