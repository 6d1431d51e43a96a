import { Node, Yallist } from 'yallist';
import { LockUsageError } from '../errors';
import type { WaitBudget } from '../leasing/wait-budget';
import { areCompatible, EXCLUSIVE, kindConflict, SHARED, type Mode } from '../modes';
import { onAbort } from '../signals';
import type { Owner } from './owner';

let clock = 0;

/** Orders the openings of sections and scopes. */
export function tick(): number {
  return ++clock;
}

/** What names a call in a warning: its body, or else its method. */
export type Caller = Function | string;

export interface Reentry {
  readonly mode: Mode;
  readonly caller: Caller;
  readonly budget: WaitBudget;
  /** Whether it adds to the hold count. `hold.run` and a section that `holdUntilEnd` keeps do not. */
  readonly counted: boolean;
  /** Whether it may stay after the section above it has ended. */
  readonly outlives: boolean;
  /** Called if it has to wait for its turn. */
  readonly onWait?: (waiting: Section) => void;
}

/**
 * One entry into a lock. Re-entries are its children. They share its weight by the rule that admits holders:
 * writers take turns, readers run side by side, and permits add up to those of the parent.
 */
export class Section {
  /** An open section accepts re-entries. */
  open = true;
  readonly openedAt = tick();
  /** Whether its call got the lock from the store. */
  isFirst = false;
  #counted = false;
  /** What it takes of its parent, or of the lock. This can shrink only after it has settled. */
  #weight: number;
  /** The weight of the children that have their turn. */
  #used = 0;
  /** The children that wait for their turn. */
  #waiting: Yallist<Section> | undefined;
  /** While it waits for its turn: the callbacks that admit it or fail it. */
  #turn: { take(): void; cancel(error: unknown): void } | undefined;
  /** The running children that it must wait for before it settles. */
  #awaited: Set<Section> | undefined;
  #onDrained: (() => void) | undefined;
  #unlisten: (() => void)[] | undefined;
  #settled = false;

  private constructor(
    readonly owner: Owner,
    readonly mode: Mode,
    readonly parent: Section | undefined,
    readonly caller: Caller,
  ) {
    this.#weight = mode.weight;
  }

  static outermost(owner: Owner, mode: Mode, caller: Caller, counted: boolean): Section {
    const section = new Section(owner, mode, undefined, caller);
    section.isFirst = true;
    if (counted) section.#count();
    return section;
  }

  /** A re-entry that it would have to wait for if it closed now. */
  get runningChild(): Section | undefined {
    return this.#awaited?.values().next().value;
  }

  get hasReentries(): boolean {
    return this.#used > 0;
  }

  get openAncestor(): Section | undefined {
    let ancestor = this.parent;
    while (ancestor && !ancestor.open) ancestor = ancestor.parent;
    return ancestor;
  }

  isWithin(section: Section): boolean {
    let ancestor = this.parent;
    while (ancestor && ancestor !== section) ancestor = ancestor.parent;
    return this === section || ancestor !== undefined;
  }

  /** Accepts a re-entry at once. Gives its section when its turn has come, or `undefined` if time ran out. */
  async reenter({ mode, caller, budget, counted, outlives, onWait }: Reentry): Promise<Section | undefined> {
    if (this.owner.lost) throw this.owner.lost;
    budget.signal?.throwIfAborted();
    this.#checkFits(mode);

    const child = new Section(this.owner, mode, this, caller);
    if (!this.#waiting?.length && this.#hasRoomFor(child)) this.#give(child);
    else if (!(await this.#waitForTurn(child, budget, onWait))) return undefined;

    if (counted) child.#count();
    try {
      await (counted ? this.owner.recordCount() : this.owner.lease.throwIfLost());
      budget.signal?.throwIfAborted();
    } catch (error) {
      await child.leave().catch(() => {});
      throw error;
    }
    if (outlives) child.outlive();
    return child;
  }

  /** Aborts `controller` if the lock is lost. Returns the way to stop, which a re-entry takes when it has left. */
  abortOnLoss(controller: AbortController): () => void {
    const { signal } = this.owner;
    const unlisten = onAbort(signal, () => controller.abort(signal.reason));
    // The owner may stay for long, and must not collect a listener for each re-entry.
    if (this.parent && this.#settled) unlisten();
    else if (this.parent) (this.#unlisten ??= []).push(unlisten);
    return unlisten;
  }

  /** Ends its wait for a turn. */
  cancel(error: unknown): void {
    this.#turn?.cancel(error);
  }

  /** From now on its parent may settle without it. The lock stays held for it. */
  outlive(): void {
    const { parent } = this;
    if (parent && parent.#awaited!.delete(this) && parent.#awaited!.size === 0) parent.#onDrained?.();
  }

  /** Closes, waits for the re-entries it has accepted, and lets go. Rejects if the lock was lost. */
  leave(): Promise<void> {
    this.open = false;
    if (!this.#awaited?.size) return this.#settle();
    return new Promise<void>((resolve) => (this.#onDrained = resolve)).then(() => this.#settle());
  }

  #count(): void {
    this.#counted = true;
    this.owner.counts[this.mode.kind]++;
  }

  #settle(): Promise<void> {
    const { owner } = this;
    this.#settled = true;
    if (this.#counted) owner.counts[this.mode.kind]--;
    const outermost = Section.#shrink(this);
    this.outlive();
    const weightLeft = outermost && outermost.#weight;
    if (weightLeft === 0) return owner.lease.release();
    const downgraded = outermost?.mode === EXCLUSIVE && weightLeft === SHARED.weight;
    const left = this.#counted || downgraded ? owner.recordCount(downgraded) : owner.lease.throwIfLost();
    // Not sooner, since leaving may be what reveals a loss.
    return this.#unlisten ? left.finally(() => this.#unlisten!.forEach((unlisten) => unlisten())) : left;
  }

  /**
   * A settled section gives back what the children that outlive it do not need, as do its settled ancestors in turn.
   * Returns the outermost section if that was reached.
   */
  static #shrink(settled: Section): Section | undefined {
    for (let at = settled; at.#settled; at = at.parent) {
      const before = at.#weight;
      if (at.#used === 0) at.#weight = 0;
      else if (at.mode === EXCLUSIVE && at.#used < EXCLUSIVE.weight && !at.#waiting?.length)
        at.#weight = SHARED.weight;
      if (!at.parent) return at;
      if (at.#weight === before) break;
      at.parent.#used -= before - at.#weight;
      at.parent.#admit();
    }
    return undefined;
  }

  #checkFits(mode: Mode): void {
    const { name, counts } = this.owner;
    if (!areCompatible(this.mode, mode)) throw kindConflict(name, this.mode, mode);
    if (mode.weight <= this.mode.weight) return;
    throw new LockUsageError(
      name,
      mode.kind === 'permits'
        ? `is held with ${this.mode.weight} permits, so a call inside cannot take ${mode.weight}. Take them all in the outer call.`
        : counts.exclusive > 0
          ? 'cannot be upgraded inside a read section, although a write section is around it: the nested reads of a writer ' +
            'run side by side. Leave the read section first, or make it a write section too.'
          : 'cannot be upgraded from reading to writing. Leave the read lock first, or take the write lock outside it.',
    );
  }

  #hasRoomFor(child: Section): boolean {
    return (
      this.#used + child.#weight <= (this.mode.kind === 'permits' ? this.mode.weight : this.mode.capacity)
    );
  }

  #give(child: Section): void {
    this.#used += child.#weight;
    (this.#awaited ??= new Set()).add(child);
    child.#turn?.take();
  }

  #admit(): void {
    const waiting = this.#waiting;
    while (waiting?.head && this.#hasRoomFor(waiting.head.value)) this.#give(waiting.head.value);
  }

  #waitForTurn(child: Section, budget: WaitBudget, onWait: Reentry['onWait']): Promise<boolean> | false {
    if (budget.leftMs === 0) return false;
    onWait?.(child);
    return new Promise((resolve, reject) => {
      const waiting = (this.#waiting ??= new Yallist());
      const place = new Node(child);
      const stopWaiting = (): void => {
        child.#turn = undefined;
        waiting.removeNode(place);
        clearTimeout(timer);
        for (const unlisten of listeners) unlisten?.();
      };
      const giveUp = (report: () => void): void => {
        stopWaiting();
        this.#admit();
        report();
      };
      child.#turn = {
        take: () => (stopWaiting(), resolve(true)),
        cancel: (error) => giveUp(() => reject(error)),
      };
      const timer = budget.timer(() => giveUp(() => resolve(false)));
      const listeners = [this.owner.signal, budget.signal].map(
        (signal) => signal && onAbort(signal, () => child.cancel(signal.reason)),
      );
      waiting.pushNode(place);
    });
  }
}
