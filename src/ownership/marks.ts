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
  /** Whether it has been in another call's way. */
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
   * Before Node 24, a mark made in a timer or listener stays on it, and its next run would begin with that mark.
   * Gives the newest mark that the running code has really come by.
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

  /** Whether that code has had a `lock()` refused because of this one. */
  hasRefused(newest: Mark | undefined): boolean {
    while (newest && newest.madeAt > this.madeAt && newest.rival !== this) newest = newest.#earlier;
    return newest?.rival === this;
  }

  get #isLive(): boolean {
    const { pending, section } = this.rival ?? this;
    return pending || Boolean(section?.open);
  }

  /** Gives the next allowance, which grows with the chain so that pruning costs little for each mark. */
  #prune(): number {
    let length = 0;
    // oxlint-disable-next-line typescript/no-this-alias -- The walk begins here.
    for (let at: Mark | undefined = this; at; at = at.#earlier, length++) {
      while (at.#earlier && !at.#earlier.#isLive) at.#earlier = at.#earlier.#earlier;
    }
    return length + SPARE_MARKS;
  }
}
