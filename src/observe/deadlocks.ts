import { quote } from '../printable';
import { describeParty, type Holder, type NamedLockState, type Waiter } from '../state';

/** One owner in a deadlock: the hold that others wait for, and its own wait. */
export interface DeadlockStep {
  holder: Holder;
  waiter: Waiter;
}

/** A cycle of owners. Each waits for the lock that the next one holds, and the last for that of the first. */
export type Deadlock = DeadlockStep[];

/** A lock in the graph of who waits for whom. */
interface LockNode {
  /** The waits of its holders. */
  readonly stepsOut: DeadlockStep[];
  /** The waits for it, by holders of any lock. */
  readonly stepsIn: DeadlockStep[];
  /** For each holder that may be stuck, the number of its waits that may be stuck. */
  readonly stuckWaits: Map<Holder, number>;
  /** The capacity, less the permits of the stuck holders and of the hardest request to fit. Negative means stuck. */
  room: number;
}

/** The locks that somebody waits for, by name. */
function graphOf(states: readonly NamedLockState[]): Map<string, LockNode> {
  const graph = new Map<string, LockNode>();
  for (const { name, waiters } of states) {
    if (waiters.length === 0) continue;
    const room = waiters.reduce(
      (least, { capacity = 1, permits = 1 }) => Math.min(least, capacity - permits),
      Infinity,
    );
    graph.set(name, { stepsOut: [], stepsIn: [], stuckWaits: new Map(), room });
  }

  const holders = new Map(states.flatMap((state) => state.holders).map((holder) => [holder.id, holder]));
  for (const waiter of states.flatMap((state) => state.waiters)) {
    for (const { id } of waiter.holding) {
      const holder = holders.get(id);
      const held = holder && graph.get(holder.name);
      if (!held) continue;
      const step = { holder, waiter };
      held.stepsOut.push(step);
      graph.get(waiter.name)!.stepsIn.push(step);
      const waits = held.stuckWaits.get(holder) ?? 0;
      held.stuckWaits.set(holder, waits + 1);
      if (waits === 0) held.room -= holder.permits ?? 1;
    }
  }
  return graph;
}

/** Removes each lock that can still make progress, then those that only waited for it, and so on, in linear time. */
function keepStuck(graph: Map<string, LockNode>): void {
  const movesOn = ({ room, stuckWaits }: LockNode): boolean => room >= 0 || stuckWaits.size === 0;
  // The loop also visits the names that it adds.
  const moving = new Set([...graph].filter(([, lock]) => movesOn(lock)).map(([name]) => name));
  for (const name of moving) {
    for (const { holder } of graph.get(name)!.stepsIn) {
      const held = graph.get(holder.name)!;
      const waits = held.stuckWaits.get(holder)! - 1;
      held.stuckWaits.set(holder, waits);
      if (waits > 0) continue;
      held.stuckWaits.delete(holder);
      held.room += holder.permits ?? 1;
      if (movesOn(held)) moving.add(holder.name);
    }
  }
  for (const name of moving) graph.delete(name);
}

/** Finds the cycles among locks as `list()` gives them. A wait takes part once it has lasted three seconds. */
export function findDeadlocks(states: readonly NamedLockState[]): Deadlock[] {
  const graph = graphOf(states);
  keepStuck(graph);

  // Every stuck lock waits for another, so following them ends in a cycle or at a lock that was already visited.
  const deadlocks: Deadlock[] = [];
  const visited = new Set<string>();
  for (let name of graph.keys()) {
    const walk: DeadlockStep[] = [];
    while (!visited.has(name)) {
      visited.add(name);
      const step = graph.get(name)!.stepsOut.find(({ waiter }) => graph.has(waiter.name))!;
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
