// Puts results into docs/.
const { readFileSync, writeFileSync } = require('node:fs');
const { join } = require('node:path');
const { paragraphs, tidy } = require('./format');

const DOCS = join(__dirname, '../../docs');
const PAGE = join(DOCS, 'performance.md');
const CHART = 'performance.svg';

/** Replaces what stands between a suite's markers. */
async function writeSection(suite, markdown) {
  const [start, end] = [`<!-- bench:${suite} -->`, `<!-- /bench:${suite} -->`];
  const page = readFileSync(PAGE, 'utf8');
  const [from, to] = [page.indexOf(start), page.indexOf(end)];
  if (from < 0 || to < from) throw new Error(`${PAGE} needs the markers ${start} and ${end}.`);
  writeFileSync(PAGE, await tidy(paragraphs(page.slice(0, from), start, markdown, page.slice(to))));
}

/** Gives the Markdown that shows it. */
function writeChart(svg) {
  writeFileSync(join(DOCS, CHART), svg);
  return `![Bar charts of the tables below](${CHART})`;
}

module.exports = { writeChart, writeSection };
