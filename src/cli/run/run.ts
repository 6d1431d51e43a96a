import { constants } from 'node:os';
import type { Body, Lock, Locks } from '../../index';
import { quote } from '../../printable';
import { EXIT, Failure } from '../failures';
import { Deadline } from './deadline';
import { Job } from './job';
import { runOnOneHost, type Status } from './keep';
import { showQueuePosition } from './queue-position';

export interface RunOptions {
  wait?: number;
  keep?: number;
  killAfter: number;
  watchdog: number;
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

  const underLock = (body: Body<Status>): Promise<Status> =>
    options.keep === undefined
      ? lock.withLock(body, { waitMs: options.wait, signal: interrupted.signal })
      : runOnOneHost(locks, lock.name, body, options.keep);

  try {
    const status = await underLock(async (hold) => {
      hidePosition?.();
      const deadline = new Deadline(hold, options.watchdog, options.killAfter);
      try {
        await deadline.start();
        interrupted.signal.throwIfAborted();
        job = new Job(command, { REDIS_BATON_LOCK: lock.name, REDIS_BATON_TOKEN: `${hold.token}` });
        const outcome = await job.run(deadline, options.killAfter);
        hold.signal.throwIfAborted();
        if (!deadline.near.aborted) return outcome;
        throw new Failure(
          EXIT.lost,
          `Lock ${quote(lock.name)} was not renewed in time, so the command was ended before its lease ran out.`,
        );
      } finally {
        deadline.stop();
      }
    });
    exitWith(status);
  } catch (error) {
    if (!interrupted.signal.aborted) throw error;
    exitWith(interrupted.signal.reason as NodeJS.Signals);
  } finally {
    hidePosition?.();
  }
}

function exitWith(status: Status): void {
  process.exitCode = typeof status === 'number' ? status : 128 + constants.signals[status];
  // A shell breaks out of a loop on Ctrl-C only if its child died of the signal itself.
  if (status === 'SIGINT')
    process.on('exit', () => process.removeAllListeners(status).kill(process.pid, status));
}
