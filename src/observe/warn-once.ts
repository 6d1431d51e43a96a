const REMEMBERED = 1000;

/** Remembers what has been warned of, so that each thing is said once. */
export class WarnOnce {
  readonly #toldAt = new Map<string, number>();

  /** @param since A warning from before this time is ignored. */
  isNew(subject: string, since = -Infinity): boolean {
    if (this.#toldAt.get(subject)! >= since) return false;
    if (this.#toldAt.size >= REMEMBERED) this.#toldAt.clear();
    this.#toldAt.set(subject, performance.now());
    return true;
  }
}
