import type { WarningCode } from '../events';

const REMEMBERED = 1000;

/** Remembers what has been warned of, so that each thing is said once. */
export class WarnOnce {
  readonly #toldAt: Partial<Record<WarningCode, Map<string, number>>> = {};

  /** @param since A warning from before this time is ignored. */
  isNew(code: WarningCode, subject = '', since = -Infinity): boolean {
    const toldAt = (this.#toldAt[code] ??= new Map());
    if (toldAt.get(subject) >= since) return false;
    if (toldAt.size >= REMEMBERED) toldAt.clear();
    toldAt.set(subject, performance.now());
    return true;
  }
}
