import { spawn, type ChildProcess } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { closeSync, openSync } from 'node:fs';
import { quote } from '../../printable';
import { EXIT, Failure } from '../failures';
import type { Deadline } from './deadline';
import { Family } from './family';
import { listProcesses } from './processes';

const KEYBOARD_SIGNALS = ['SIGINT', 'SIGQUIT'];

/**
 * One run of a command. At a terminal it stays in our process group, since Node can give it another only by taking
 * its terminal away. Elsewhere it gets its own, so that a signal to our group does not reach it twice.
 */
export class Job {
  readonly #file: string;
  readonly #env: NodeJS.ProcessEnv;
  readonly #args: string[];
  /** The name of a variable that all its descendants inherit. */
  readonly #mark = `REDIS_BATON_RUN_${randomBytes(8).toString('hex')}`;
  #child: ChildProcess | undefined;
  #interruptedBy: 'keyboard' | 'signal' | undefined;

  constructor([file, ...args]: string[], env: Record<string, string>) {
    this.#file = file!;
    this.#args = args;
    this.#env = { ...process.env, ...env, [this.#mark]: '1' };
  }

  signal(signal: NodeJS.Signals): void {
    this.#child?.kill(signal);
  }

  /** Passes on a signal that asks the command to end, unless the terminal has sent it there too. */
  interrupt(signal: NodeJS.Signals): void {
    const both = [process.pid, this.#child?.pid];
    const typed =
      KEYBOARD_SIGNALS.includes(signal) &&
      listProcesses().every(({ pid, foreground }) => foreground || !both.includes(pid));
    this.#interruptedBy = typed ? 'keyboard' : 'signal';
    if (!typed) this.signal(signal);
  }

  /** Starts the command, and gives its exit code or signal once it is safe to release the lock. */
  async run(deadline: Deadline, killAfterMs: number): Promise<number | NodeJS.Signals> {
    const guard = spawn(process.execPath, [require.resolve('./guard'), this.#mark], {
      detached: true,
      stdio: ['pipe', 'ignore', 'ignore'],
      env: { ...process.env, NODE_OPTIONS: '' },
    });
    if (!guard.pid) await once(guard, 'spawn');
    try {
      const child = await this.#spawn();
      guard.stdin.on('error', () => {});
      deadline.onMove = () => guard.stdin.write(`${child.pid} ${deadline.at}\n`);
      deadline.onMove();
      const { near } = deadline;
      const exited = new Promise((resolve) => child.on('exit', resolve));
      if (!near.aborted) await Promise.race([exited, once(near, 'abort')]);

      // A shell that is killed leaves its children at work.
      if (near.aborted || this.#interruptedBy || child.signalCode) {
        const told = this.#interruptedBy === 'keyboard' && !near.aborted;
        const killInMs = Math.min(killAfterMs, deadline.leftMs);
        await new Family(child.pid!, this.#mark).end(killInMs, told ? 0 : 'SIGTERM');
      }
      await exited;
      return child.exitCode ?? child.signalCode!;
    } catch (error) {
      // Whatever failed, the lock is released next.
      this.signal('SIGKILL');
      throw error;
    } finally {
      guard.kill('SIGKILL');
    }
  }

  async #spawn(): Promise<ChildProcess> {
    try {
      const child = spawn(this.#file, this.#args, {
        env: this.#env,
        stdio: 'inherit',
        detached: !hasTerminal(),
      });
      await once(child, 'spawn');
      // The command has started, so a later error only means that we may not send it a signal.
      return (this.#child = child.on('error', () => {}));
    } catch (error) {
      const { code } = error as NodeJS.ErrnoException;
      throw code === 'ENOENT'
        ? new Failure(EXIT.notFound, `The command ${quote(this.#file)} was not found.`)
        : new Failure(EXIT.notExecutable, `The command ${quote(this.#file)} cannot be executed (${code}).`);
    }
  }
}

function hasTerminal(): boolean {
  try {
    closeSync(openSync('/dev/tty', 'r'));
    return true;
  } catch {
    return false;
  }
}
