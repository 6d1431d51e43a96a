import type { Section } from './section';

/** Waits for all, then rejects with the first failure if there was one. */
export function settleAll(steps: Promise<void>[]): Promise<void> {
  if (steps.length === 1) return steps[0]!;
  return Promise.allSettled(steps).then((results) => {
    for (const result of results) if (result.status === 'rejected') throw result.reason;
  });
}

/** Leaves sections after a failure. It ignores a lost lock, which would hide the original error. */
export async function abandon(sections: readonly Section[]): Promise<void> {
  await Promise.allSettled(sections.map((section) => section.leave()));
}
