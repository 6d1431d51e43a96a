import { printable } from '../printable';
import { widthOf } from './width';

export type Cell = string | number | null | undefined;

/** A longer cell pushes its own row aside, and not every row. */
const MAX_COLUMN_WIDTH = 48;

/** Lines of aligned columns. */
export function table(head: readonly string[], body: readonly Cell[][]): string[] {
  const rows = [head, ...body].map((row) => row.map((cell) => printable(String(cell ?? '-'))));
  const widths = head.map((_, i) =>
    rows.map((row) => widthOf(row[i]!)).reduce((a, b) => (b > a && b <= MAX_COLUMN_WIDTH ? b : a)),
  );
  const pad = (cell: string, i: number): string => cell + ' '.repeat(Math.max(0, widths[i]! - widthOf(cell)));
  return rows.map((row) => row.map(pad).join('  ').trimEnd());
}
