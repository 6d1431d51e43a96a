import { backgroundTimeout } from '../../timers';
import { StoreError } from '../store';

// Once a majority has answered, the rest get this long, or as long again as the majority took.
const STRAGGLER_MS = 10;

export function majorityOf(servers: number): number {
  return Math.floor(servers / 2) + 1;
}

export interface Tally<T> {
  readonly answers: T[];
  readonly errors: Error[];
  /** Whether a majority said yes. */
  readonly carried: boolean;
}

/**
 * Collects one answer per server; with `isYes`, only until a majority says yes or cannot.
 * A hung minority is not waited for.
 */
export function poll<T>(ballots: Promise<T>[], isYes?: (answer: T) => boolean): Promise<Tally<T>> {
  return new Promise((resolve) => {
    const majority = majorityOf(ballots.length);
    const startedAt = performance.now();
    const answers: T[] = [];
    const errors: Error[] = [];
    let yes = 0;
    let stragglers: NodeJS.Timeout | undefined;
    const finish = (): void => {
      clearTimeout(stragglers);
      resolve({ answers: [...answers], errors: [...errors], carried: yes >= majority });
    };
    const count = (): void => {
      const open = ballots.length - answers.length - errors.length;
      const heard = answers.length >= majority;
      const decided = isYes ? yes >= majority || (heard && yes + open < majority) : open === 0;
      if (decided || answers.length + open < majority) finish();
      else if (heard) {
        // setImmediate reads what has arrived, in case it was this process that was slow.
        const grace = Math.max(STRAGGLER_MS, performance.now() - startedAt);
        stragglers ??= backgroundTimeout(() => setImmediate(finish), grace);
      }
    };
    for (const ballot of ballots) {
      ballot.then(
        (answer) => {
          answers.push(answer);
          if (isYes?.(answer)) yes++;
          count();
        },
        (error: Error) => {
          errors.push(error);
          count();
        },
      );
    }
  });
}

/** The error for a poll that decided nothing. */
export function noMajority({ errors }: Tally<unknown>, servers: number): Error {
  const final = errors.filter((error) => !(error instanceof StoreError && error.transient));
  if (final.length > servers - majorityOf(servers)) return final[0]!;
  const [first = new Error('The others did not answer in time.')] = errors;
  const cause = first instanceof StoreError ? first.cause : first;
  return new StoreError(`no majority of the ${servers} servers agreed. ${first.message}`, cause, true, true);
}

/** Like `poll`, but throws unless a majority answered. */
export async function askMajority<T>(
  ballots: Promise<T>[],
  isYes?: (answer: T) => boolean,
): Promise<Tally<T>> {
  const tally = await poll(ballots, isYes);
  if (tally.answers.length < majorityOf(ballots.length)) throw noMajority(tally, ballots.length);
  return tally;
}
