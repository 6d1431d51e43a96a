import { median } from '../rounds';
import { CONTENDERS, type PeersResults, type Standings } from '../suites/peers';
import type { Figures } from '../workload';
import { drawChart } from './chart';
import type { Report } from './docs';
import { bestOf, labelOf, type Figure } from './figures';
import { number, paragraphs, table } from './format';
import { targetsTable } from './targets';

interface Column {
  heading: string;
  standings: Standings;
  figure: keyof Figures;
  /** The contender whose cell is bold. */
  best?: string;
}

type Workload = [name: string, standings: Standings];

/** The others mostly wait. */
const BOUND_BY_PROCESSOR = ['single', 'distinct', 'contended'];

/** A row for each contender that has a figure in one of the columns. */
function section(title: string, columns: Column[]): string {
  const rows = Object.keys(CONTENDERS)
    .filter((id) => columns.some(({ standings }) => id in standings))
    .map((id) => [
      labelOf(id),
      ...columns.map(({ standings, figure, best }) => {
        const cell = number(standings[id]?.[figure]);
        return id === best ? `**${cell}**` : cell;
      }),
    ]);
  const headings = ['Lock', ...columns.map(({ heading }) => heading)];
  return rows.length > 0 ? paragraphs(`### ${title}`, table(headings, rows)) : '';
}

function ranked(heading: string, standings: Standings, figure: Figure): Column {
  return { heading, standings, figure, best: bestOf(standings, figure) };
}

const waitColumns = ([name, standings]: Workload): Column[] => [
  ranked(`\`${name}\`: idle`, standings, 'idleMs'),
  ranked('longest wait', standings, 'longestWaitMs'),
];

const costColumns = ([name, standings]: Workload): Column[] => [
  { heading: `\`${name}\`: client`, standings, figure: 'clientUs' },
  { heading: 'Redis', standings, figure: 'redisUs' },
  { heading: 'scripts', standings, figure: 'scriptUs' },
];

function describeSpread(workloads: Workload[]): string {
  const spreads = workloads.flatMap(([, standings]) =>
    Object.values(standings).map(({ throughput, runs }) => {
      const throughputs = runs.map((run) => run.throughput);
      return (100 * (Math.max(...throughputs) - Math.min(...throughputs))) / (throughput || 1);
    }),
  );
  const [usual, most] = [median(spreads), Math.max(...spreads)].map(Math.round);
  return `A lock's fastest and slowest rounds were typically ${usual}% apart, and at most ${most}%.`;
}

export function reportPeers({ figures, roundTripMs, java }: PeersResults): Report {
  const all = Object.entries(figures);
  const shared = all.filter(([, standings]) => Object.values(standings)[0]!.idleMs !== undefined);
  const busy = all.filter(([name]) => BOUND_BY_PROCESSOR.includes(name));
  const ping = `A PING took ${number(roundTripMs.direct)} ms directly and ${number(roundTripMs.delayed)} ms through the proxy.`;
  return {
    summary: targetsTable(figures),
    chart: drawChart(figures),
    details: paragraphs(
      section(
        'Holds a second',
        all.map(([name, standings]) => ranked(`\`${name}\``, standings, 'throughput')),
      ),
      section('Idle time and longest wait, in ms', shared.flatMap(waitColumns)),
      section('Processor time for one hold, in µs', (busy.length > 0 ? busy : all).flatMap(costColumns)),
      [describeSpread(all), ping, java].filter(Boolean).join('\n'),
    ),
  };
}
