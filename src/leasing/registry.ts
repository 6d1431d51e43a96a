const RECENT = 1024;

/**
 * Waits or leases by the sequence number of their ticket. A Map that is added to and deleted from for every
 * hold keeps its dead entries from being collected young, so only those that last long go into one.
 */
export class Registry<T extends { readonly sequence: number }> {
  readonly #recent: (T | undefined)[] = Array.from({ length: RECENT }, () => undefined);
  readonly #older = new Map<number, T>();

  add(entry: T): void {
    const slot = entry.sequence % RECENT;
    const displaced = this.#recent[slot];
    if (displaced) this.#older.set(displaced.sequence, displaced);
    this.#recent[slot] = entry;
  }

  get(sequence: number): T | undefined {
    const entry = this.#recent[sequence % RECENT];
    return entry?.sequence === sequence ? entry : this.#older.get(sequence);
  }

  delete(entry: T): void {
    const slot = entry.sequence % RECENT;
    if (this.#recent[slot] === entry) this.#recent[slot] = undefined;
    else this.#older.delete(entry.sequence);
  }

  toArray(): T[] {
    return [...this.#older.values(), ...this.#recent.filter((entry) => entry !== undefined)];
  }
}
