// The peers suite as an SVG: one bar chart for each workload and figure, the best bar marked whoever has it.
// The numbers stand in the tables alone.
import { RELEASE } from '../../testbed';
import { CONTENDERS, WORKLOADS, type Contender, type PeersResults, type Standings } from '../suites/peers';
import { bestOf, FIGURES, labelOf, RANKED, rankedIn, valueOf, type Figure } from './figures';

const MARGIN = 20;
const LABELS = 170;
const PANEL = 245;
const LONGEST_BAR = 190;
const LEGEND_STEP = 170;
const ROW = 17;
const WIDTH = 2 * MARGIN + LABELS + RANKED.length * PANEL;
const INK = '#1f2328';
const GROUPS: { label: string; colour: string; has: (contender: Contender) => boolean }[] = [
  {
    label: 'redis-baton',
    colour: '#0072b2',
    has: (contender) => 'build' in contender && contender.build === 'current',
  },
  { label: `redis-baton ${RELEASE}`, colour: '#8ecae6', has: (contender) => 'build' in contender },
  { label: 'Other Node libraries', colour: '#e69f00', has: (contender) => 'peer' in contender },
  { label: 'Java Redisson', colour: '#8c959f', has: (contender) => 'java' in contender },
];
const BOLD = ' font-weight="bold"';

const text = (x: number, y: number, content: string, style = ''): string =>
  `<text x="${x}" y="${y}"${style}>${content}</text>`;
const bar = (x: number, y: number, width: number, colour: string): string =>
  `<rect x="${x}" y="${y - 10}" width="${width.toFixed(1)}" height="12" fill="${colour}"/>`;

function panel(standings: Standings, figure: Figure, x: number, top: number): string[] {
  const { name, higherWins } = FIGURES[figure];
  const ids = Object.keys(standings);
  const largest = Math.max(...ids.map((id) => valueOf(standings, id, figure)));
  const bars = ids.flatMap((id, i) => {
    const value = valueOf(standings, id, figure);
    const y = top + ROW * (i + 1);
    const width = Math.max(1, (LONGEST_BAR * value) / largest);
    const isBest = value === valueOf(standings, bestOf(standings, figure), figure);
    return [
      bar(x, y, width, GROUPS.find((group) => group.has(CONTENDERS[id]!))!.colour),
      ...(isBest ? [text(Math.round(x + width + 5), y, 'best', BOLD)] : []),
    ];
  });
  return [text(x, top, `${name} (${higherWins ? 'more' : 'less'} is better)`, ' fill="#57606a"'), ...bars];
}

export function drawChart(figures: PeersResults['figures']): string {
  const left = MARGIN + LABELS;
  let y = MARGIN + 10;
  const shapes = GROUPS.flatMap(({ label, colour }, i) => [
    bar(left + i * LEGEND_STEP, y, 12, colour),
    text(left + i * LEGEND_STEP + 18, y, label),
  ]);
  for (const [name, standings] of Object.entries(figures)) {
    const top = y + 54;
    const ids = Object.keys(standings);
    shapes.push(
      text(MARGIN, top - 20, WORKLOADS[name]!.title, `${BOLD} font-size="14"`),
      ...ids.map((id, i) => text(left - 8, top + ROW * (i + 1), labelOf(id), ' text-anchor="end"')),
      ...rankedIn(standings).flatMap((figure, i) => panel(standings, figure, left + i * PANEL, top)),
    );
    y = top + ROW * ids.length;
  }
  const height = y + MARGIN;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${height}" viewBox="0 0 ${WIDTH} ${height}" font-family="Helvetica, Arial, sans-serif" font-size="12" fill="${INK}">`,
    // Its own background, since an image cannot know the page's.
    `<rect width="${WIDTH}" height="${height}" rx="8" fill="#f6f8fa"/>`,
    ...shapes,
    '</svg>\n',
  ].join('\n');
}
