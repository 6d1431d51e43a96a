import { executionAsyncId } from 'node:async_hooks';
import { tick, type Section } from './section';

const SPARE_MARKS = 16;

/**
 * What one `lock()` leaves in its caller's context. The code after the call carries it, and a parallel branch
 * that started earlier does not. That tells a re-entry from a second caller in the same scope.
 */
export class Mark {
  readonly madeAt = tick();
  /** The call has neither got the lock nor failed yet. */
  pending = true;
  section: Section | undefined;
  heldAt = Infinity;
  /** If the call was refused: the `lock()` of another branch that was in its way. */
  rival: Mark | undefined;
  /** Whether another branch's `lock()` was refused because of this one. */
  contested = false;
  readonly #asyncId = executionAsyncId();
  #earlier: Mark | undefined;
  /** How many marks may be added to the chain before the ended ones are taken out. */
  readonly #spare: number;

  /** @param key The client and the lock's name. */
  constructor(
    readonly key: string,
    earlier: Mark | undefined,
  ) {
    this.#earlier = earlier;
    this.#spare = earlier ? earlier.#spare - 1 || this.#prune() : SPARE_MARKS;
  }

  /**
   * Returns the newest mark that the running code really came after. Before Node 24, a mark made in a timer or
   * listener stays attached to it, so its next run would wrongly start with that mark.
   */
  static inherited(newest: Mark | undefined): Mark | undefined {
    // Promise callbacks and the main script share the ids 0 and 1.
    const asyncId = executionAsyncId();
    while (newest && asyncId > 1 && newest.#asyncId === asyncId && !newest.pending) newest = newest.#earlier;
    return newest;
  }

  /** Whether code whose newest mark is `newest` carries this one. */
  isCarriedBy(newest: Mark | undefined): boolean {
    while (newest && newest.madeAt > this.madeAt) newest = newest.#earlier;
    return newest === this;
  }

  /** Whether code whose newest mark is `newest` has had a `lock()` refused because of this one. */
  hasRefused(newest: Mark | undefined): boolean {
    while (newest && newest.madeAt > this.madeAt && newest.rival !== this) newest = newest.#earlier;
    return newest?.rival === this;
  }

  get #isLive(): boolean {
    const { pending, section } = this.rival ?? this;
    return pending || Boolean(section?.open);
  }

  /**
   * Drops the ended marks. Returns how many to add before doing so again: more for a long chain, to keep the cost
   * linear.
   */
  #prune(): number {
    let length = 0;
    // oxlint-disable-next-line typescript/no-this-alias -- The walk begins here.
    for (let at: Mark | undefined = this; at; at = at.#earlier, length++) {
      while (at.#earlier && !at.#earlier.#isLive) at.#earlier = at.#earlier.#earlier;
    }
    return length + SPARE_MARKS;
  }
}
