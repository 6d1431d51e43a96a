// A latch fails with the errors of locks, so that one handler serves both, but in its own words.
import { LockLostError, LockTimeoutError, type LockError } from '../errors';
import { quote } from '../printable';

function reworded<E extends LockError>(error: E, problem: string): E {
  const message = `Latch ${quote(error.lockName)} ${problem}`;
  error.stack = error.stack?.replace(error.message, () => message);
  error.message = message;
  return error;
}

export function timedOut(name: string, waitMs: number, count: number): LockTimeoutError {
  const problem = `did not reach zero within ${waitMs} ms: its count was last seen at ${count}.`;
  return reworded(new LockTimeoutError(name, waitMs, undefined, 0), problem);
}

export function deleted(name: string): LockLostError {
  return reworded(new LockLostError(name, 'forced'), 'was deleted before it reached zero.');
}

export function forgotten(name: string): LockLostError {
  const problem =
    'is not in Redis, and nothing shows that it reached zero: Redis may have lost it. ' +
    'Check the work that it counts, and set it again.';
  return reworded(new LockLostError(name, 'gone'), problem);
}
