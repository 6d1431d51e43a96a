import { WORKLOADS, type PeersResults, type Standings } from '../suites/peers';
import { drawChart } from './chart';
import type { Report } from './docs';
import { bestOf, FIGURES, labelOf, rankedIn } from './figures';
import { number, paragraphs, table } from './format';
import { targetsTable } from './targets';

function workloadTable(standings: Standings): string {
  const figures = rankedIn(standings);
  const rows = Object.entries(standings).map(([id, result]) => {
    const throughputs = result.runs.map((run) => run.throughput);
    const spread = (Math.max(...throughputs) - Math.min(...throughputs)) / (result.throughput || 1);
    return [
      labelOf(id),
      ...figures.map((figure) =>
        bestOf(standings, figure) === id ? `**${number(result[figure])}**` : number(result[figure]),
      ),
      ...[result.clientUs, result.redisUs, result.scriptUs].map(number),
      `${Math.round(100 * spread)}%`,
    ];
  });
  const headings = figures.map((figure) => `${FIGURES[figure].name}, ${FIGURES[figure].unit}`);
  return table(['Lock', ...headings, 'Client CPU, µs', 'Redis CPU, µs', 'Script time, µs', 'Spread'], rows);
}

export const reportPeers = ({ figures, roundTripMs, java }: PeersResults): Report => ({
  summary: targetsTable(figures),
  chart: drawChart(figures),
  details: paragraphs(
    Object.entries(figures).flatMap(([name, standings]) => [
      `### ${WORKLOADS[name]!.title} (\`${name}\`)`,
      workloadTable(standings),
    ]),
    `A PING took ${number(roundTripMs.direct)} ms directly and ${number(roundTripMs.delayed)} ms through the proxy.\n${java ?? ''}`,
  ),
});
