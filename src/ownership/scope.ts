import { tick, type Section } from './section';

/** One `runAsOwner`: what a thread is to Redisson. It keeps the sections that `lock()` has opened. */
export class Scope {
  open = true;
  readonly openedAt = tick();
  /** The locks for which a `lock()` is under way. */
  readonly pending = new Set<string>();
  #outer: Scope | undefined;
  /** It sees only what the scope around it had locked by then. */
  #horizon: number;
  /** By lock name, oldest first, each with the time of its `lock()`. */
  readonly #locked = new Map<string, Map<Section, number>>();

  constructor(outer: Scope | undefined) {
    this.#outer = outer;
    this.#horizon = this.openedAt;
    this.#unlinkEnded();
  }

  add(section: Section): void {
    const { name } = section.owner;
    this.#locked.set(name, (this.#locked.get(name) ?? new Map<Section, number>()).set(section, tick()));
  }

  has(section: Section): boolean {
    return this.#locked.get(section.owner.name)?.has(section) ?? false;
  }

  delete(section: Section): void {
    const sections = this.#locked.get(section.owner.name);
    if (sections?.delete(section) && sections.size === 0) this.#locked.delete(section.owner.name);
  }

  /** Ends the scope, and returns what was never unlocked. */
  close(): Section[] {
    this.open = false;
    const leftovers = [...this.#locked.values()].flatMap((sections) => [...sections.keys()]);
    this.#locked.clear();
    return leftovers;
  }

  /** The locked sections that code in this scope may re-enter, outermost first; for one name, or for all. */
  visible(name?: string, horizon = Infinity): Section[] {
    const sections = this.#outer?.visible(name, this.#horizon) ?? [];
    for (const locked of name === undefined ? this.#locked.values() : [this.#locked.get(name) ?? []]) {
      for (const [section, lockedAt] of locked) if (lockedAt < horizon) sections.push(section);
    }
    return sections;
  }

  /** Keeps a job that schedules itself from growing a chain of ended scopes. */
  #unlinkEnded(): void {
    const outer = this.#outer;
    if (!outer) return;
    outer.#unlinkEnded();
    if (outer.open) return;
    this.#outer = outer.#outer;
    this.#horizon = outer.#horizon;
  }
}
