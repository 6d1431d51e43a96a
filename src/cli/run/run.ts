import { constants } from 'node:os';
import type { Lock, Locks } from '../../index';
import { EXIT, Failure } from '../failures';
import { Job } from './job';
import { showQueuePosition } from './queue-position';

export interface RunOptions {
  wait?: number;
  killAfter: number;
}

const ENDING_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT'] as const;
const USER_SIGNALS = ['SIGUSR1', 'SIGUSR2'] as const;

/** Runs a command under a lock, and makes its exit status ours. */
export async function run(locks: Locks, lock: Lock, command: string[], options: RunOptions): Promise<void> {
  if (process.platform === 'win32') {
    throw new Failure(
      EXIT.usage,
      'run needs POSIX signals to end its command, so it does not work on Windows.',
    );
  }
  const interrupted = new AbortController();
  let job: Job | undefined;
  const onEnding = (signal: NodeJS.Signals): void =>
    job ? job.interrupt(signal) : interrupted.abort(signal);
  for (const signal of ENDING_SIGNALS) process.on(signal, onEnding);
  for (const signal of USER_SIGNALS) process.on(signal, () => job?.signal(signal));
  const hidePosition = process.stderr.isTTY ? showQueuePosition(locks, lock) : undefined;

  try {
    const status = await lock.withLock(
      ({ signal, token }) => {
        hidePosition?.();
        interrupted.signal.throwIfAborted();
        job = new Job(command, { REDIS_BATON_LOCK: lock.name, REDIS_BATON_TOKEN: `${token}` });
        return job.run(signal, options.killAfter);
      },
      { waitMs: options.wait, signal: interrupted.signal },
    );
    exitWith(status);
  } catch (error) {
    if (!interrupted.signal.aborted) throw error;
    exitWith(interrupted.signal.reason as NodeJS.Signals);
  } finally {
    hidePosition?.();
  }
}

function exitWith(status: number | NodeJS.Signals): void {
  process.exitCode = typeof status === 'number' ? status : 128 + constants.signals[status];
  // A shell breaks out of a loop on Ctrl-C only if its child died of the signal itself.
  if (status === 'SIGINT')
    process.on('exit', () => process.removeAllListeners(status).kill(process.pid, status));
}
