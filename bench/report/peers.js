const { WORKLOADS } = require('../suites/peers');
const { FIGURES, bestOf, figuresIn, labelOf } = require('./figures');
const { number, paragraphs, table } = require('./format');
const { targetsTable } = require('./targets');

function workloadTable(results) {
  const figures = figuresIn(results);
  const rows = Object.entries(results).map(([id, result]) => {
    const throughputs = result.runs.map((run) => run.throughput);
    return [
      labelOf(id),
      ...figures.map((figure) =>
        bestOf(results, figure) === id ? `**${number(result[figure])}**` : number(result[figure]),
      ),
      number(result.clientUs),
      number(result.redisUs),
      `${number(Math.min(...throughputs))}–${number(Math.max(...throughputs))}`,
    ];
  });
  const headings = figures.map((figure) => `${FIGURES[figure].name}, ${FIGURES[figure].unit}`);
  return table(['Lock', ...headings, 'Client CPU, µs', 'Redis CPU, µs', 'Rounds, holds/s'], rows);
}

module.exports = function reportPeers({ figures, roundTrips, java }) {
  const targets = targetsTable(figures);
  return paragraphs(
    `A PING took ${number(roundTrips.direct)} ms directly and ${number(roundTrips.delayed)} ms through the proxy.`,
    java,
    Object.entries(figures).flatMap(([name, results]) => [
      `### ${WORKLOADS[name].title} (\`${name}\`)`,
      workloadTable(results),
    ]),
    targets && ['### Targets', targets],
  );
};
