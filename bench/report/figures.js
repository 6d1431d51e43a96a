// The figures on which contenders are compared.
const { CONTENDERS } = require('../workers/contenders');

const FIGURES = {
  throughput: { name: 'Throughput', unit: 'holds/s', higherWins: true },
  idleMs: { name: 'Idle', unit: 'ms' },
  longestWaitMs: { name: 'Longest wait', unit: 'ms' },
};

const labelOf = (id) => CONTENDERS[id].label ?? id;

/** Those that a workload has: free locks have no idle time and no waits. */
const figuresIn = (results) => Object.keys(FIGURES).filter((figure) => figure in Object.values(results)[0]);

/** The id that did best on a figure. */
function bestOf(results, figure, ids = Object.keys(results)) {
  const sign = FIGURES[figure].higherWins ? -1 : 1;
  return ids.toSorted((a, b) => sign * (results[a][figure] - results[b][figure]))[0];
}

module.exports = { FIGURES, bestOf, figuresIn, labelOf };
