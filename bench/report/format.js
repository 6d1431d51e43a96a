// Numbers and tables as Markdown.
const prettier = require('prettier');

const digits = new Intl.NumberFormat('en-US', { maximumSignificantDigits: 3 });
const number = (value) => (value === undefined ? '' : digits.format(value));
const verdict = (met) => (met ? 'met' : '**missed**');

/** Columns whose cells all begin with a digit are set to the right. */
function table(header, rows) {
  if (rows.length === 0) return '';
  const rule = header.map((_, i) => (rows.every((row) => /^(\**\d|$)/.test(row[i])) ? '--:' : '---'));
  return [header, rule, ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}

const paragraphs = (...parts) => parts.flat().filter(Boolean).join('\n\n');

/** Lines up the columns, as the project's formatter wants them. */
const tidy = (markdown) => prettier.format(markdown, { parser: 'markdown' });

module.exports = { number, paragraphs, table, tidy, verdict };
