import type { Mark } from './marks';
import { tick, type Section } from './section';

/** The mark of a `lock()` that holds its lock. */
export type HeldMark = Mark & { readonly section: Section };

/** One `runAsOwner`: it stands for one thread. It keeps what `lock()` has taken. */
export class Scope {
  open = true;
  readonly openedAt = tick();
  /** By key, the `lock()` that is under way. */
  readonly pending = new Map<string, Mark>();
  #outer: Scope | undefined;
  /** A nested scope re-enters only what the outer one had locked before this time. */
  #horizon = this.openedAt;
  /** By key, oldest first. */
  readonly #held = new Map<string, HeldMark[]>();

  constructor(outer: Scope | undefined) {
    this.#outer = outer;
    // Keeps a job that schedules itself from growing a chain of ended scopes.
    // oxlint-disable-next-line typescript/no-this-alias -- The walk begins here.
    for (let at: Scope | undefined = this; at; at = at.#outer) {
      while (at.#outer && !at.#outer.open) [at.#horizon, at.#outer] = [at.#outer.#horizon, at.#outer.#outer];
    }
  }

  add(mark: Mark, section: Section): void {
    const marks = this.#held.get(mark.key) ?? [];
    marks.push(Object.assign(mark, { section, heldAt: tick() }));
    this.#held.set(mark.key, marks);
  }

  /** What this scope itself holds of one lock, oldest first. */
  held(key: string): readonly HeldMark[] {
    return this.#held.get(key) ?? [];
  }

  delete(mark: HeldMark): void {
    const marks = this.#held.get(mark.key)!;
    marks.splice(marks.lastIndexOf(mark), 1);
    if (marks.length === 0) this.#held.delete(mark.key);
  }

  /** Ends the scope, and returns what was never unlocked. */
  close(): Section[] {
    this.open = false;
    const leftovers = [...this.#held.values()].flat().map(({ section }) => section);
    this.#held.clear();
    return leftovers;
  }

  /** What this scope and those around it hold: of one lock, newest first, or of all. */
  *visible(key?: string): Generator<HeldMark> {
    let horizon = Infinity;
    // oxlint-disable-next-line typescript/no-this-alias -- The walk begins here.
    for (let at: Scope | undefined = this; at; horizon = at.#horizon, at = at.#outer) {
      const marks = key === undefined ? [...at.#held.values()].flat() : at.held(key);
      for (let i = marks.length - 1; i >= 0; i--) if (marks[i]!.heldAt < horizon) yield marks[i]!;
    }
  }
}
