import { quote } from '../printable';
import { describeParty, type Holder, type NamedLockState, type Waiter } from '../state';

/** One owner in a deadlock: the hold that others wait for, and its own wait. */
export interface DeadlockStep {
  holder: Holder;
  waiter: Waiter;
}

/** A cycle of owners. Each waits for the lock that the next one holds, and the last for that of the first. */
export type Deadlock = DeadlockStep[];

/** By the name of the held lock. */
function stepsOf(states: readonly NamedLockState[]): Map<string, DeadlockStep[]> {
  const holders = new Map(states.flatMap((state) => state.holders).map((holder) => [holder.id, holder]));
  const steps = new Map<string, DeadlockStep[]>(states.map(({ name }) => [name, []]));
  for (const waiter of states.flatMap((state) => state.waiters)) {
    for (const { id } of waiter.holding) {
      const holder = holders.get(id);
      if (holder) steps.get(holder.name)?.push({ holder, waiter });
    }
  }
  return steps;
}

/** A semaphore moves on as long as the permits of its other holders are enough for each waiter. */
function isBlocked({ waiters }: NamedLockState, steps: DeadlockStep[]): boolean {
  const [head] = waiters;
  if (!head || steps.length === 0) return false;
  let wanted = waiters.reduce((most, { permits = 1 }) => Math.max(most, permits), 1);
  for (const holder of new Set(steps.map((step) => step.holder))) wanted += holder.permits ?? 1;
  return wanted > (head.capacity ?? 1);
}

/** Finds the cycles among locks as `list()` gives them. A wait takes part once it has lasted three seconds. */
export function findDeadlocks(states: readonly NamedLockState[]): Deadlock[] {
  const steps = stepsOf(states);
  const stuck = new Map(states.map((state) => [state.name, state]));
  const stuckSteps = (name: string): DeadlockStep[] =>
    steps.get(name)!.filter(({ waiter }) => stuck.has(waiter.name));
  for (let size = -1; size !== stuck.size;) {
    size = stuck.size;
    for (const [name, state] of stuck) if (!isBlocked(state, stuckSteps(name))) stuck.delete(name);
  }

  // Every stuck lock leads on to another, so a walk ends in a cycle or on an earlier walk.
  const deadlocks: Deadlock[] = [];
  const visited = new Set<string>();
  for (let name of stuck.keys()) {
    const walk: DeadlockStep[] = [];
    while (!visited.has(name)) {
      visited.add(name);
      const step = stuckSteps(name)[0]!;
      walk.push(step);
      name = step.waiter.name;
    }
    const start = walk.findIndex(({ holder }) => holder.name === name);
    if (start >= 0) deadlocks.push(walk.slice(start));
  }
  return deadlocks;
}

/** One line that names each lock and owner of a deadlock. */
export function describeDeadlock(deadlock: Deadlock): string {
  return deadlock
    .map(
      ({ holder, waiter }) =>
        `${describeParty(holder)} holds ${quote(holder.name)} and waits for ${quote(waiter.name)}`,
    )
    .join('; ');
}
