// Numbers and tables as Markdown.
import { format } from 'prettier';

type Paragraph = string | false | undefined;

const digits = new Intl.NumberFormat('en-US', { maximumSignificantDigits: 3 });

export const number = (value?: number): string => (value === undefined ? '' : digits.format(value));
export const verdict = (met: boolean): string => (met ? 'met' : '**missed**');

const twoDigits = new Intl.NumberFormat('en-US', { maximumSignificantDigits: 2 });

/** Two decimals, unless those would say nothing or too much. */
export const times = (ratio: number): string =>
  `${ratio >= 0.1 && ratio < 10 ? Number(ratio.toFixed(2)) : twoDigits.format(ratio)}x`;

/** Columns whose cells all begin with a digit are set to the right. */
export function table(header: string[], rows: string[][]): string {
  if (rows.length === 0) return '';
  const rule = header.map((_, i) => (rows.every((row) => /^(\**\d|$)/.test(row[i]!)) ? '--:' : '---'));
  return [header, rule, ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}

export const paragraphs = (...parts: (Paragraph | Paragraph[])[]): string =>
  parts.flat().filter(Boolean).join('\n\n');

/** Lines up the columns, as the project's formatter wants them. */
export const tidy = (markdown: string): Promise<string> => format(markdown, { parser: 'markdown' });
