import type { Leasing } from '../leasing/leasing';
import type { Wait } from '../leasing/wait';
import type { Owner } from '../ownership/owner';
import { quote } from '../printable';
import type { HoldReference, NamedLockState } from '../state';
import { backgroundInterval, backgroundTimeout } from '../timers';
import { describeDeadlock, findDeadlocks, type DeadlockStep } from './deadlocks';

const SLOW_MS = 3000;
// The wait that closes a cycle finds it at once. A second search lets the others in it report too.
const SEARCHES = 2;
// Waits that turn slow within this time share one search.
const GATHER_MS = 250;
const REMEMBERED_WARNINGS = 1000;
const OWNERS_IN_WARNING = 10;

/** What a multi-lock's wait is cancelled with when the members it has gathered are part of a deadlock. */
export const BACK_OFF = Symbol('back off');

/** Explains waits that may never end: behind a handle of the same client, or in a deadlock. */
export class SlowWaits {
  readonly #leasing: Leasing;
  readonly #handles = new Map<string, Set<Owner>>();
  /** By ticket id, the waits that the next search is for. */
  #suspects = new Map<string, Wait>();
  #searching = false;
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
      const holding: HoldReference[] = [
        ...held().map(({ name, id }) => ({ name, id })),
        ...gathered.map(({ name, id }) => ({ name, id, provisional: true as const })),
      ];
      if (holding.length === 0 || (++searches >= SEARCHES && gathered.length === 0)) clearInterval(timer);
      if (holding.length === 0) return;
      if (searches === 1) wait.declare(holding);
      this.#suspects.set(wait.ticket.id, wait);
      if (!this.#searching) this.#searchSoon();
    }, SLOW_MS);
    return timer;
  }

  /** One search at a time: searches side by side would each read the same long chain. */
  #searchSoon(): void {
    this.#searching = this.#suspects.size > 0;
    if (!this.#searching) return;
    const next = (): void => this.#searchSoon();
    // An outage is for the waits themselves to report.
    backgroundTimeout(() => void this.#search().then(next, next), GATHER_MS);
  }

  async #search(): Promise<void> {
    const suspects = this.#suspects;
    this.#suspects = new Map();
    const held = [...suspects.values()].flatMap(({ ticket }) => ticket.holding!.map(({ name }) => name));
    for (const deadlock of findDeadlocks(await this.#inspectBackFrom(held))) {
      const waitOf = ({ waiter }: DeadlockStep): Wait | undefined => suspects.get(waiter.id);
      const yielding = deadlock.filter(({ holder, waiter }) =>
        waiter.holding.some(({ id, provisional }) => provisional && id === holder.id),
      );
      const ours = (yielding.length > 0 ? yielding : deadlock).map(waitOf).find(Boolean);
      const holders = deadlock.map(({ holder }) => holder.id).sort();
      if (yielding.length > 0) ours?.cancel(BACK_OFF);
      else if (ours && this.#isNews(`cycle ${holders.join()}`)) {
        const more = deadlock.length - OWNERS_IN_WARNING;
        const owners = describeDeadlock(deadlock.slice(0, OWNERS_IN_WARNING));
        const rest = more > 0 ? `; and ${more} more, which \`redis-baton top\` lists` : '';
        this.#leasing.warn(
          'DEADLOCK',
          `Deadlock: ${owners}${rest}. Take locks in one order, or together with getMultiLock.`,
          ours.ticket.name,
        );
      }
    }
  }

  /** These locks, those that their waiters hold, and so on. */
  async #inspectBackFrom(start: string[]): Promise<NamedLockState[]> {
    const { store } = this.#leasing;
    const states = new Map<string, NamedLockState>();
    for (let names = start; names.length > 0;) {
      const unseen = [...new Set(names)].filter((name) => !states.has(name));
      const found = await Promise.all(unseen.map(async (name) => ({ name, ...(await store.inspect(name)) })));
      for (const state of found) states.set(state.name, state);
      names = found.flatMap(({ waiters }) =>
        waiters.flatMap(({ holding }) => holding.map(({ name }) => name)),
      );
    }
    return [...states.values()];
  }

  #isNews(subject: string): boolean {
    if (this.#warned.has(subject)) return false;
    if (this.#warned.size >= REMEMBERED_WARNINGS) this.#warned.clear();
    this.#warned.add(subject);
    return true;
  }
}
