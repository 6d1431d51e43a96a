const REMEMBERED = 1000;

/** Remembers what has been warned of, so that each thing is said once. */
export class News {
  readonly #told = new Set<string>();

  isNew(subject: string): boolean {
    if (this.#told.has(subject)) return false;
    if (this.#told.size >= REMEMBERED) this.#told.clear();
    this.#told.add(subject);
    return true;
  }
}
