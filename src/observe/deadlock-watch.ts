import type { LeaseManager } from '../leasing/manager';
import { WaitBudget } from '../leasing/wait-budget';
import type { Wait } from '../leasing/wait';
import { EXCLUSIVE, permitsOf } from '../modes';
import type { Section } from '../ownership/section';
import type { HoldReference, NamedLockState } from '../state';
import { backgroundInterval, backgroundTimeout } from '../timers';
import { describeDeadlock, findDeadlocks, type Deadlock } from './deadlocks';
import type { LockEmitter } from './emitter';
import { TurnGraph, type Blocked } from './turn-graph';

export const SLOW_MS = 3000;
// The last wait to join a cycle finds it at once. A second search lets the processes that waited earlier report it too.
const SEARCHES = 2;
// Waits that become due for a search within this time share one.
const GATHER_MS = 250;
const OWNERS_IN_WARNING = 10;

interface Suspect extends Blocked {
  /** Called in place of the warning if a cycle runs through what its multi-lock has gathered. */
  readonly onYield: () => void;
  /** Ends the ticket that shows a stuck turn in the store. */
  standIn?: AbortController;
}

/** Looks for a cycle when a caller that holds something has waited long, for a lock or for a turn. */
export class DeadlockWatch {
  readonly #slow = new Map<string, Suspect>();
  /** Those that the next search is for. */
  #due = new Set<Suspect>();
  #searching = false;

  constructor(
    private readonly leases: LeaseManager,
    private readonly events: LockEmitter,
  ) {}

  /**
   * Call when a wait begins. Returns what to call when it ends.
   * @param held The sections that the caller is in.
   * @param gathered What its multi-lock has so far, and could give back.
   */
  watch(
    waiting: Wait | Section,
    held: () => Section[],
    gathered: readonly Section[],
    onYield: () => void,
  ): () => void {
    const isTurn = !('ticket' in waiting);
    const id = isTurn ? `turn ${waiting.openedAt}` : waiting.ticket.id;
    const suspect: Suspect = {
      id,
      onYield,
      turn: isTurn ? waiting : undefined,
      held: [],
      gathered,
      holding: [],
    };
    let searches = 0;
    const timer = backgroundInterval(() => {
      suspect.held = held();
      const owners = new Set(suspect.held.map(({ owner }) => owner));
      suspect.holding = [
        ...[...owners].map(({ name, id }) => ({ name, id })),
        ...gathered
          .filter(({ isFirst }) => isFirst)
          .map(({ owner: { name, id } }) => ({ name, id, provisional: true as const })),
      ];
      if (suspect.holding.length === 0 || (++searches >= SEARCHES && gathered.length === 0))
        clearInterval(timer);
      if (suspect.holding.length === 0) return;
      if (searches === 1 && !isTurn) waiting.declare(suspect.holding);
      this.#slow.set(id, suspect);
      this.#due.add(suspect);
      if (!this.#searching) this.#searchSoon();
    }, SLOW_MS);
    return () => {
      clearInterval(timer);
      this.#slow.delete(id);
      suspect.standIn?.abort();
    };
  }

  /** One search at a time: searches side by side would each read the same long chain. */
  #searchSoon(): void {
    this.#searching = this.#due.size > 0;
    if (!this.#searching) return;
    const next = (): void => this.#searchSoon();
    // An outage is ignored here, since the waits themselves report it.
    backgroundTimeout(() => void this.#search().then(next, next), GATHER_MS);
  }

  async #search(): Promise<void> {
    const due = [...this.#due];
    this.#due = new Set();
    const turns = [...this.#slow.values()].filter(({ turn }) => turn);
    const held = [...due, ...turns].flatMap(({ holding }) => holding.map(({ name }) => name));
    const graph = new TurnGraph(await this.#inspectBackFrom(held), this.#slow);
    for (const cycle of findDeadlocks(graph.states)) {
      const yielding = cycle.filter(({ holder, waiter }) =>
        waiter.holding.some(({ id, provisional }) => provisional && id === holder.id),
      );
      const ours = yielding.map(({ waiter }) => this.#slow.get(waiter.id)).find(Boolean);
      if (yielding.length > 0) ours?.onYield();
      else this.#report(graph.inRealNames(cycle));
    }
  }

  #report(deadlock: Deadlock): void {
    const ours = deadlock.filter(({ waiter }) => this.#slow.has(waiter.id));
    for (const { holder, waiter } of ours) {
      const suspect = this.#slow.get(waiter.id)!;
      if (suspect.turn)
        suspect.standIn ??= this.#showInStore(suspect.turn, { name: holder.name, id: holder.id });
    }
    const holders = deadlock.map(({ holder }) => holder.id).sort();
    if (ours.length === 0 || !this.events.warnOnce.isNew('DEADLOCK', holders.join())) return;
    const more = deadlock.length - OWNERS_IN_WARNING;
    const owners = describeDeadlock(deadlock.slice(0, OWNERS_IN_WARNING));
    const rest = more > 0 ? `; and ${more} more, which \`redis-baton top\` lists` : '';
    this.events.warn(
      'DEADLOCK',
      `Deadlock: ${owners}${rest}. Take locks in one order, or together with getMultiLock.`,
      ours[0]!.waiter.name,
    );
  }

  /** The store cannot see a nested call that waits for its turn. Queueing a ticket for it lets `top` see the cycle. */
  #showInStore({ owner, mode }: Section, holding: HoldReference): AbortController {
    const controller = new AbortController();
    const whole = mode.kind === 'permits' ? permitsOf(mode.capacity, mode.capacity) : EXCLUSIVE;
    const terms = { budget: new WaitBudget(Infinity, controller.signal) };
    this.leases.acquire({ name: owner.name, mode: whole }, terms, {
      queued: (wait) => wait.declare([holding]),
      granted: (lease) => void lease.release().catch(() => {}),
      refused: () => {},
      failed: () => {},
    });
    return controller;
  }

  /** These locks, those that their waiters hold, and so on. */
  async #inspectBackFrom(start: string[]): Promise<NamedLockState[]> {
    const { store } = this.leases;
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
}
