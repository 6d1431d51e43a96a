import { setTimeout as sleep } from 'node:timers/promises';
import { hasVariable, listProcesses } from './processes';

const POLL_MS = 50;

/** A command and all that it started: its process group, whatever inherited its mark, and their descendants. */
export class Family {
  readonly #leader: number;
  readonly #mark: string;
  /** Remembered, since a process whose parent has died no longer shows where it came from. */
  #members: Set<number>;

  constructor(leader: number, mark: string) {
    this.#leader = leader;
    this.#mark = mark;
    this.#members = new Set([leader]);
  }

  /** Sends `signal` (0 is none), then SIGKILL to those left after `killInMs`. Resolves when all have gone. */
  async end(killInMs: number, signal: NodeJS.Signals | 0): Promise<void> {
    const deadline = performance.now() + killInMs;
    while (this.#signal(performance.now() < deadline ? signal : 'SIGKILL')) {
      signal = 0;
      const leftMs = deadline - performance.now();
      await sleep(leftMs > 0 ? Math.min(leftMs, POLL_MS) : POLL_MS);
    }
  }

  /** Gives false if nobody was there to receive it. */
  #signal(signal: NodeJS.Signals | 0): boolean {
    let received = false;
    for (const pid of this.#findMembers()) {
      try {
        received = process.kill(pid, signal);
      } catch {
        // It has just exited, or is another user's.
      }
    }
    return received;
  }

  #findMembers(): Set<number> {
    const processes = listProcesses();
    const roots = processes.filter(
      ({ pid, group }) => this.#members.has(pid) || group === this.#leader || hasVariable(pid, this.#mark),
    );
    const members = new Set(roots.map(({ pid }) => pid));
    // The loop also visits what it adds.
    for (const member of members)
      for (const { pid, parent } of processes) if (parent === member) members.add(pid);
    return (this.#members = members);
  }
}
