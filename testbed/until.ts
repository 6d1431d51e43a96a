// Waits for a condition instead of sleeping.
//
//   const value = await until(() => queue.length === 3);
//   await until(async () => expect(await redis.hvals(key)).toEqual(['2']) ?? true, { timeoutMs: 2000 });
//
// Resolves with the first truthy result. A throw counts as "not yet", and the last one is reported.
import { setTimeout as sleep } from 'node:timers/promises';

interface Patience {
  timeoutMs?: number;
  intervalMs?: number;
  what?: string;
}

type Truthy<T> = Exclude<T, false | 0 | '' | null | undefined>;

export async function until<T>(
  condition: () => T | Promise<T>,
  { timeoutMs = 20_000, intervalMs = 10, what = String(condition) }: Patience = {},
): Promise<Truthy<T>> {
  const deadline = performance.now() + timeoutMs;
  for (;;) {
    // Read first, so that a stalled process still gets one more look.
    const late = performance.now() > deadline;
    let cause: Error | undefined;
    try {
      const value = await condition();
      if (value) return value as Truthy<T>;
    } catch (error) {
      cause = error as Error;
    }
    if (late) {
      throw new Error(`Waited ${timeoutMs} ms for ${what}${cause ? `: ${cause.message}` : ''}`, { cause });
    }
    await sleep(intervalMs);
  }
}
