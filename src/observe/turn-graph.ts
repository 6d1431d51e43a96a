import { RESERVED_PREFIX } from '../options';
import type { Section } from '../ownership/section';
import { type Holder, type HoldReference, type NamedLockState } from '../state';
import { describeMode } from '../modes';
import type { Deadlock } from './deadlocks';

/** A caller of this process that has waited long. */
export interface Blocked {
  /** The id of its ticket, unless it waits for a turn. */
  readonly id: string;
  /** Its section, if that waits for a turn. */
  readonly turn: Section | undefined;
  /** The sections that it is in, and those that its multi-lock has so far. */
  held: readonly Section[];
  readonly gathered: readonly Section[];
  /** The same, as the store knows them. */
  holding: HoldReference[];
}

/**
 * Adds the waits for turns to what the store shows. For the search, a section whose turns are waited for is one
 * more lock, which is held by its running children.
 */
export class TurnGraph {
  readonly states: NamedLockState[];
  /** By the made-up name of such a lock. */
  readonly #realHolders = new Map<string, Holder>();

  constructor(stored: NamedLockState[], blocked: ReadonlyMap<string, Blocked>) {
    const holders = new Map(stored.flatMap((state) => state.holders).map((holder) => [holder.id, holder]));
    const parents = new Map<Section | undefined, NamedLockState>();
    for (const { id, turn, holding } of blocked.values()) {
      const real = turn && holders.get(turn.owner.id);
      if (!real) continue;
      const parent = turn.parent!;
      const name = RESERVED_PREFIX + parent.openedAt;
      if (!parents.has(parent)) parents.set(parent, { name, holders: [], waiters: [] });
      this.#realHolders.set(name, real);
      const mode = describeMode({ ...turn.mode, capacity: parent.mode.weight });
      parents.get(parent)!.waiters.push({ ...real, ...mode, id, name, ageMs: 0, holding });
    }
    this.states = [...stored, ...parents.values()];
    if (parents.size === 0) return;

    for (const waiter of this.states.flatMap((state) => state.waiters)) {
      const { held = [], gathered = [] } = blocked.get(waiter.id) ?? {};
      const around = new Set(gathered);
      for (let at of held) while (!around.has(at) && around.add(at) && at.parent) at = at.parent;
      waiter.holding = [...waiter.holding];
      for (const section of around) {
        const state = parents.get(section.parent);
        if (!state) continue;
        const turn = { name: state.name, id: RESERVED_PREFIX + section.openedAt };
        state.holders.push({ ...this.#realHolders.get(state.name)!, ...describeMode(section.mode), ...turn });
        waiter.holding.push(gathered.includes(section) ? { ...turn, provisional: true } : turn);
      }
    }
  }

  inRealNames(cycle: Deadlock): Deadlock {
    return cycle.map(({ holder, waiter }) => ({
      holder: this.#realHolders.get(holder.name) ?? holder,
      waiter: { ...waiter, name: this.#realHolders.get(waiter.name)?.name ?? waiter.name },
    }));
  }
}
