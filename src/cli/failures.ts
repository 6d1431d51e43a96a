import { CommanderError } from 'commander';
import { LockLostError, LockTimeoutError, LockUnavailableError, LockUsageError } from '../index';
import { quote } from '../printable';

/** From sysexits.h and the shell, to keep clear of the small numbers that commands use. */
export const EXIT = {
  usage: 64,
  conflict: 65,
  unavailable: 69,
  failed: 70,
  busy: 75,
  lost: 76,
  notExecutable: 126,
  notFound: 127,
} as const;

/** A failure of the command line's own. */
export class Failure extends Error {
  constructor(
    readonly exitCode: number,
    message: string,
  ) {
    super(message);
  }
}

/** What to exit with and what to say. Never the whole error: a reply error carries its command's arguments. */
export function explain(error: unknown): { exitCode: number; message: string } {
  // Commander has said it already.
  if (error instanceof CommanderError) return { exitCode: error.exitCode && EXIT.usage, message: '' };
  if (error instanceof LockUnavailableError) {
    const message = error.message
      .replace(`Lock ${quote(error.lockName)} is unavailable: `, '')
      .replace('pass an ioredis Cluster', 'add --cluster')
      .replace('acceptEviction: true', '--accept-eviction');
    return { exitCode: EXIT.unavailable, message };
  }
  return { exitCode: exitCodeOf(error), message: error instanceof Error ? error.message : String(error) };
}

function exitCodeOf(error: unknown): number {
  if (error instanceof Failure) return error.exitCode;
  if (error instanceof LockTimeoutError) return EXIT.busy;
  if (error instanceof LockLostError) return EXIT.lost;
  if (error instanceof LockUsageError) return EXIT.conflict;
  return error instanceof TypeError || error instanceof RangeError ? EXIT.usage : EXIT.failed;
}
