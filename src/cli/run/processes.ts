import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';

export interface ProcessEntry {
  pid: number;
  parent: number;
  group: number;
  /** Whether it gets the signals that are typed at its terminal. */
  foreground: boolean;
}

/** The processes that have not exited. Linux containers often lack `ps`, and other systems lack /proc. */
export function listProcesses(): ProcessEntry[] {
  return (process.platform === 'linux' ? rowsFromProc() : rowsFromPs())
    .filter(([, state]) => state && !state.startsWith('Z'))
    .map(([pid, , parent, group, terminalGroup]) => ({
      pid: Number(pid),
      parent: Number(parent),
      group: Number(group),
      foreground: Number(group) > 0 && group === terminalGroup,
    }));
}

/** Whether a process was started with this environment variable. Only Linux tells. */
export function hasVariable(pid: number, name: string): boolean {
  return readProc(pid, 'environ').includes(`${name}=`);
}

function rowsFromProc(): (string | undefined)[][] {
  return readdirSync('/proc')
    .filter((name) => /^\d+$/.test(name))
    .map((pid) => {
      // The fields follow the program's name, which is in parentheses and may hold any character.
      const stat = readProc(pid, 'stat');
      const [state, parent, group, , , terminalGroup] = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
      return [pid, state, parent, group, terminalGroup];
    });
}

function rowsFromPs(): string[][] {
  const columns = ['pid', 'stat', 'ppid', 'pgid', 'tpgid'].flatMap((name) => ['-o', `${name}=`]);
  const lines = execFileSync('/bin/ps', ['-A', ...columns], { encoding: 'utf8' }).split('\n');
  return lines.map((line) => line.trim().split(/\s+/));
}

/** Empty if the process has just exited, or is another user's. */
function readProc(pid: number | string, file: string): string {
  try {
    return readFileSync(`/proc/${pid}/${file}`, 'latin1');
  } catch {
    return '';
  }
}
