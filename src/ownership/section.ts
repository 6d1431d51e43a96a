import { Node, Yallist } from 'yallist';
import { kindConflict, LockUsageError } from '../errors';
import { onAbort, type Patience } from '../leasing/patience';
import { areCompatible, EXCLUSIVE, SHARED, type Mode } from '../modes';
import type { Owner } from './owner';

let clock = 0;

/** Orders the openings of sections and scopes. */
export function tick(): number {
  return ++clock;
}

export interface Reentry {
  readonly mode: Mode;
  readonly patience: Patience;
  /** False for `hold.run`, which takes a turn but is no further entry. */
  readonly counted: boolean;
  /** Whether it may stay after the section above it has ended. */
  readonly outlives: boolean;
  /** Called if it has to wait for its turn. */
  readonly onWait?: () => void;
}

interface Turn {
  readonly weight: number;
  readonly take: () => void;
}

/**
 * One entry into a lock. Re-entries are its children. They share its weight by the rule that admits holders:
 * writers take turns, readers run side by side, and permits add up to those of the parent.
 */
export class Section {
  /** An open section accepts re-entries. */
  open = true;
  readonly openedAt = tick();
  readonly #counted: boolean;
  /** What it takes of its parent, or of the lock. This can shrink only after it has settled. */
  #weight: number;
  /** The weight of the children that have their turn. */
  #used = 0;
  #turns: Yallist<Turn> | undefined;
  /** How many running children it must see out before it settles. A waiting turn counts once it is given. */
  #awaited = 0;
  #isAwaited = false;
  #onDrained: (() => void) | undefined;
  #settled = false;

  private constructor(
    readonly owner: Owner,
    readonly mode: Mode,
    readonly parent: Section | undefined,
    counted: boolean,
  ) {
    this.#weight = mode.weight;
    this.#counted = counted;
    if (counted) owner.counts[mode.kind]++;
  }

  static outermost(owner: Owner, mode: Mode): Section {
    return new Section(owner, mode, undefined, true);
  }

  /** Whether it has closed and waits for its re-entries. */
  get isDraining(): boolean {
    return !this.open && !this.#settled;
  }

  isWithin(section: Section): boolean {
    return this === section || (this.parent?.isWithin(section) ?? false);
  }

  /** Accepts a re-entry at once. Gives its section when its turn has come, or `undefined` if time ran out. */
  async reenter({ mode, patience, counted, outlives, onWait }: Reentry): Promise<Section | undefined> {
    if (this.owner.lost) throw this.owner.lost;
    patience.signal?.throwIfAborted();
    this.#checkFits(mode);

    if (!this.#turns?.length && this.#hasRoomFor(mode.weight)) this.#give(mode.weight);
    else if (!(await this.#waitForTurn(mode.weight, patience, onWait))) return undefined;

    const child = new Section(this.owner, mode, this, counted);
    child.#isAwaited = true;
    try {
      await (counted ? this.owner.confirmEntry(patience) : this.owner.throwIfLost());
    } catch (error) {
      await child.leave().catch(() => {});
      throw error;
    }
    if (outlives) child.outlive();
    return child;
  }

  /** From now on its parent may settle without it. The lock stays held for it. */
  outlive(): void {
    if (!this.#isAwaited) return;
    this.#isAwaited = false;
    const parent = this.parent!;
    if (--parent.#awaited === 0) parent.#onDrained?.();
  }

  /** Closes, waits for the re-entries it has accepted, and lets go. Rejects if the lock was lost. */
  leave(keepMs?: number): Promise<void> {
    this.open = false;
    if (this.#awaited === 0) return this.#settle(keepMs);
    return new Promise<void>((resolve) => (this.#onDrained = resolve)).then(() => this.#settle(keepMs));
  }

  #settle(keepMs: number | undefined): Promise<void> {
    const { owner } = this;
    this.#settled = true;
    if (this.#counted) owner.counts[this.mode.kind]--;
    const outermost = this.#shrink();
    this.outlive();
    const weightLeft = outermost && outermost.#weight;
    if (weightLeft === 0) return owner.release(keepMs);
    const downgraded = outermost?.mode === EXCLUSIVE && weightLeft === SHARED.weight;
    return this.#counted || downgraded ? owner.recordExit(downgraded) : owner.throwIfLost();
  }

  /**
   * Gives back what the children that outlive it do not need, as do its settled ancestors in turn.
   * Returns the outermost section if that was reached.
   */
  #shrink(): Section | undefined {
    const before = this.#weight;
    if (this.#used === 0) this.#weight = 0;
    else if (this.mode === EXCLUSIVE && this.#used < EXCLUSIVE.weight && !this.#turns?.length)
      this.#weight = SHARED.weight;
    const { parent } = this;
    if (!parent) return this;
    parent.#used -= before - this.#weight;
    parent.#admit();
    return parent.#settled ? parent.#shrink() : undefined;
  }

  #checkFits(mode: Mode): void {
    const { name } = this.owner;
    if (!areCompatible(this.mode, mode)) throw kindConflict(name, this.mode, mode);
    if (mode.weight <= this.mode.weight) return;
    throw new LockUsageError(
      name,
      mode.kind === 'permits'
        ? `is held with ${this.mode.weight} permits, so a call inside cannot take ${mode.weight}. Take them all in the outer call.`
        : 'cannot be upgraded from reading to writing. Leave the read lock first, or take the write lock outside it.',
    );
  }

  #hasRoomFor(weight: number): boolean {
    return this.#used + weight <= (this.mode.kind === 'permits' ? this.mode.weight : this.mode.capacity);
  }

  #give(weight: number): void {
    this.#used += weight;
    this.#awaited++;
  }

  #admit(): void {
    for (
      let next = this.#turns?.head;
      next && this.#hasRoomFor(next.value.weight);
      next = this.#turns?.head
    ) {
      this.#give(next.value.weight);
      next.value.take();
    }
  }

  #waitForTurn(
    weight: number,
    patience: Patience,
    onWait: (() => void) | undefined,
  ): Promise<boolean> | false {
    if (patience.leftMs === 0) return false;
    onWait?.();
    return new Promise((resolve, reject) => {
      const turns = (this.#turns ??= new Yallist());
      const stopWaiting = (): void => {
        turns.removeNode(place);
        clearTimeout(timer);
        for (const unlisten of listeners) unlisten?.();
      };
      const giveUp = (report: () => void): void => {
        stopWaiting();
        this.#admit();
        report();
      };
      const place = new Node<Turn>({ weight, take: () => (stopWaiting(), resolve(true)) });
      const timer = patience.timer(() => giveUp(() => resolve(false)));
      const listeners = [this.owner.signal, patience.signal].map(
        (signal) => signal && onAbort(signal, () => giveUp(() => reject(signal.reason))),
      );
      turns.pushNode(place);
    });
  }
}
