// The peers suite as an SVG: one bar chart for each workload and figure, the best bar marked whoever has it.
const { CONTENDERS, WORKLOADS } = require('../suites/peers');
const { FIGURES, bestOf, figuresIn, labelOf } = require('./figures');
const { number } = require('./format');

const MARGIN = 20;
const LABELS = 170;
const PANEL = 245;
const LONGEST_BAR = 130;
const ROW = 17;
const WIDTH = 2 * MARGIN + LABELS + Object.keys(FIGURES).length * PANEL;
const INK = '#1f2328';
const GROUPS = [
  { label: 'redis-baton', colour: '#0072b2', has: (contender) => contender.ours },
  { label: 'Other Node libraries', colour: '#e69f00', has: (contender) => contender.package },
  { label: 'Java Redisson', colour: '#8c959f', has: (contender) => contender.java },
];
const BOLD = ' font-weight="bold"';

const text = (x, y, content, style = '') => `<text x="${x}" y="${y}"${style}>${content}</text>`;
const bar = (x, y, width, colour) =>
  `<rect x="${x}" y="${y - 10}" width="${width.toFixed(1)}" height="12" fill="${colour}"/>`;

function panel(results, figure, x, top) {
  const { name, unit, higherWins } = FIGURES[figure];
  const largest = Math.max(...Object.values(results).map((result) => result[figure]));
  const bars = Object.entries(results).flatMap(([id, { [figure]: value }], i) => {
    const y = top + ROW * (i + 1);
    const width = Math.max(1, (LONGEST_BAR * value) / largest);
    const isBest = value === results[bestOf(results, figure)][figure];
    return [
      bar(x, y, width, GROUPS.find((group) => group.has(CONTENDERS[id])).colour),
      text(Math.round(x + width + 5), y, `${number(value)}${isBest ? ' best' : ''}`, isBest ? BOLD : ''),
    ];
  });
  return [
    text(x, top, `${name}, ${unit} (${higherWins ? 'more' : 'less'} is better)`, ' fill="#57606a"'),
    ...bars,
  ];
}

module.exports = function drawChart({ figures }) {
  const left = MARGIN + LABELS;
  let y = MARGIN + 10;
  const shapes = GROUPS.flatMap(({ label, colour }, i) => [
    bar(left + i * PANEL, y, 12, colour),
    text(left + i * PANEL + 18, y, label),
  ]);
  for (const [name, results] of Object.entries(figures)) {
    const top = y + 54;
    const ids = Object.keys(results);
    shapes.push(
      text(MARGIN, top - 20, WORKLOADS[name].title, `${BOLD} font-size="14"`),
      ...ids.map((id, i) => text(left - 8, top + ROW * (i + 1), labelOf(id), ' text-anchor="end"')),
      ...figuresIn(results).flatMap((figure, i) => panel(results, figure, left + i * PANEL, top)),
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
};
