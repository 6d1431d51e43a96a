// Steps that the tests of this folder take on sides (sides.ts).
import { until } from '../support';

export const untilWaiters = (side, count, kind = 'fair') =>
  until(async () => (await side.inspect(kind)).waiters.length === count, { what: `${count} waiters` });

export const expectRising = (tokens) => expect(tokens).toEqual([...new Set(tokens)].sort((a, b) => a - b));

export const holdersSeenBy = async (side, kind = 'fair') =>
  (await side.inspect(kind)).holders.map(({ pid }) => pid);

/** Queues the calls, each `[side, kind, options]`, one behind the other. Gives their promises. */
export async function queue(observer, calls, observedKind = 'fair') {
  const waits = [];
  for (const [side, kind, options] of calls) {
    const wait = side.acquire(kind, options);
    const gotIn = wait.then(() => Promise.reject(new Error(`The ${side.label} version did not wait.`)));
    await Promise.race([untilWaiters(observer, waits.push(wait), observedKind), gotIn]);
  }
  return waits;
}

/** Releases the hold, and expects that `waits`, the calls of `sides`, enter in that order with rising tokens. */
export async function expectServedInOrder(holder, hold, sides, waits) {
  await holder.release(hold);
  const tokens = [hold.token];
  for (const [index, side] of sides.entries()) {
    const next = await Promise.race(waits.slice(index));
    expect(next).toBe(await waits[index]);
    tokens.push(next.token);
    await side.release(next);
  }
  expectRising(tokens);
}
