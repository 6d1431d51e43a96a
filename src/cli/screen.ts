import { printable } from '../printable';
import { clip } from './width';

const CSI = '\x1b[';
const WRAP_OFF = `${CSI}?7l`;
const WRAP_ON = `${CSI}?7h`;
const CLEAR_LINE = `\r${CSI}K`;
const ENTER_SCREEN = `${CSI}?1049h${CSI}?25l`;
const LEAVE_SCREEN = `${CSI}?25h${CSI}?1049l`;
const QUIT_KEYS = ['q', '\x03', '\x04'];

/** Replaces the cursor's line with as much of `text` as fits. Wrapping is off, in case its width is misjudged. */
export function overwriteLine(terminal: NodeJS.WriteStream, text: string): string {
  return `${CLEAR_LINE}${WRAP_OFF}${clip(printable(text), terminal.columns || Infinity)}${WRAP_ON}`;
}

/** Takes over the terminal until the process exits, which `q` makes it do. Gives a function that draws lines. */
export function openScreen(): (lines: readonly string[]) => void {
  const { stdin, stdout } = process;
  let shown: readonly string[] = [];
  const draw = (lines: readonly string[]): void => {
    shown = lines;
    const rows = stdout.rows || Infinity;
    if (lines.length > rows) lines = [...lines.slice(0, rows - 1), `and ${lines.length - rows + 1} more`];
    const frame = lines.map((line) => overwriteLine(stdout, line)).join('\n');
    stdout.write(`${CSI}H${frame}${lines.length < rows ? `\n${CSI}J` : ''}`);
  };

  stdout.write(ENTER_SCREEN);
  stdout.on('resize', () => draw(shown));
  process.on('exit', () => stdout.write(LEAVE_SCREEN));
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => process.exit());
  if (stdin.isTTY) {
    stdin.setRawMode(true).on('data', (keys: Buffer) => {
      if (QUIT_KEYS.some((key) => keys.includes(key))) process.exit();
    });
  }
  return draw;
}
