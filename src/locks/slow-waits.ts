import type { Leasing } from '../leasing/leasing';
import type { Wait } from '../leasing/wait';
import type { Owner } from '../ownership/owner';
import { quote } from '../printable';
import type { NamedLockState } from '../state';
import { backgroundInterval, backgroundTimeout } from '../timers';
import { describeDeadlock, findDeadlocks } from './deadlocks';

const SLOW_MS = 3000;
// The wait that closes a cycle finds it at once. A second search lets the others in it report too.
const SEARCHES = 2;
const REMEMBERED_WARNINGS = 1000;

/** What a multi-lock's wait is cancelled with when the members it has gathered are part of a deadlock. */
export const BACK_OFF = Symbol('back off');

/** Explains waits that may never end: behind a handle of the same client, or in a deadlock. */
export class SlowWaits {
  readonly #leasing: Leasing;
  readonly #handles = new Map<string, Set<Owner>>();
  readonly #inspections = new Map<string, Promise<NamedLockState>>();
  readonly #warned = new Set<string>();

  constructor(leasing: Leasing) {
    this.#leasing = leasing;
  }

  addHandle(owner: Owner): void {
    owner.handles++;
    this.#handles.set(owner.name, (this.#handles.get(owner.name) ?? new Set<Owner>()).add(owner));
  }

  removeHandle(owner: Owner): void {
    if (--owner.handles === 0) this.forget(owner);
  }

  forget(owner: Owner): void {
    const owners = this.#handles.get(owner.name);
    if (owners?.delete(owner) && owners.size === 0) this.#handles.delete(owner.name);
  }

  /** Call when a wait begins, and clear the timer when it ends. */
  watchForHandle(name: string): NodeJS.Timeout | undefined {
    if (!this.#handles.has(name)) return undefined;
    return backgroundTimeout(() => {
      if (!this.#handles.has(name) || !this.#isNews(`handle ${name}`)) return;
      this.#leasing.warn(
        'WAITING_BEHIND_HANDLE',
        `A call has waited ${SLOW_MS / 1000} s for lock ${quote(name)}, which this process holds through acquire(). ` +
          'If the holder is waiting for that call, neither will finish: release the handle first, or make the ' +
          'call inside hold.run(() => ...) so that it re-enters.',
        name,
      );
    }, SLOW_MS);
  }

  /**
   * Call when a wait begins, and clear the timer when it ends.
   * @param held What the caller holds.
   * @param gathered What its multi-lock holds so far, and could give back.
   */
  watchForDeadlock(wait: Wait, held: () => Owner[], gathered: readonly Owner[]): NodeJS.Timeout {
    let searches = 0;
    const timer = backgroundInterval(() => {
      const owners = [...held(), ...gathered];
      if (owners.length === 0 || (++searches >= SEARCHES && gathered.length === 0)) clearInterval(timer);
      if (owners.length === 0) return;
      if (searches === 1) wait.declare(owners.map(({ name, id }) => ({ name, id })));
      // An outage is for the wait itself to report.
      this.#search(wait, owners, gathered).catch(() => {});
    }, SLOW_MS);
    return timer;
  }

  async #search(wait: Wait, owners: Owner[], gathered: readonly Owner[]): Promise<void> {
    // Backwards: who waits for what we hold, who waits for what they hold, and so on.
    const states: NamedLockState[] = [];
    const seen = new Set<string>();
    for (let names = owners.map(({ name }) => name); names.length > 0;) {
      const unseen = names.filter((name) => !seen.has(name) && seen.add(name));
      const found = await Promise.all(unseen.map((name) => this.#inspect(name)));
      states.push(...found);
      names = found.flatMap(({ waiters }) =>
        waiters.flatMap(({ holding }) => holding.map(({ name }) => name)),
      );
    }

    for (const deadlock of findDeadlocks(states)) {
      const ours = deadlock.find(({ waiter }) => waiter.id === wait.ticket.id);
      if (!ours) continue;
      if (gathered.some(({ id }) => id === ours.holder.id)) return wait.cancel(BACK_OFF);
      if (
        !this.#isNews(
          `cycle ${deadlock
            .map(({ holder }) => holder.id)
            .sort()
            .join()}`,
        )
      )
        continue;
      this.#leasing.warn(
        'DEADLOCK',
        `Deadlock: ${describeDeadlock(deadlock)}. Take locks in one order, or together with getMultiLock.`,
        wait.ticket.name,
      );
    }
  }

  /** Waits that turn slow together share their requests. */
  #inspect(name: string): Promise<NamedLockState> {
    let inspection = this.#inspections.get(name);
    if (!inspection) {
      inspection = this.#leasing.store
        .inspect(name)
        .then((state) => ({ name, ...state }))
        .finally(() => this.#inspections.delete(name));
      this.#inspections.set(name, inspection);
    }
    return inspection;
  }

  #isNews(subject: string): boolean {
    if (this.#warned.has(subject)) return false;
    if (this.#warned.size >= REMEMBERED_WARNINGS) this.#warned.clear();
    this.#warned.add(subject);
    return true;
  }
}
