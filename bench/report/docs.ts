// Puts results into docs/.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../../testbed';
import { paragraphs, tidy } from './format';

const PAGE = join(ROOT, 'docs/performance.md');
const CHART = 'performance.svg';

/** What a suite has to say, in Markdown. */
export interface Report {
  /** For the top of the page. */
  summary?: string;
  details: string;
  /** An SVG. */
  chart?: string;
}

/** Replaces what stands between a section's markers. */
function replaceSection(page: string, section: string, markdown: string): string {
  const [start, end] = [`<!-- bench:${section} -->`, `<!-- /bench:${section} -->`];
  const [from, to] = [page.indexOf(start), page.indexOf(end)];
  if (from < 0 || to < from) throw new Error(`${PAGE} needs the markers ${start} and ${end}.`);
  return paragraphs(page.slice(0, from), start, markdown, page.slice(to));
}

export async function writeReport(
  suite: string,
  { summary, details, chart }: Report,
  machine: string,
): Promise<void> {
  let page = readFileSync(PAGE, 'utf8');
  if (summary) page = replaceSection(page, 'summary', summary);
  page = replaceSection(
    page,
    suite,
    paragraphs(chart && `![Bar charts of the tables below](${CHART})`, details),
  );
  writeFileSync(PAGE, await tidy(replaceSection(page, 'machine', machine)));
  if (chart) writeFileSync(join(ROOT, 'docs', CHART), chart);
}
