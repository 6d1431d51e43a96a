import type { CountDownLatch } from '../api/latch';
import type { LatchWaitOptions } from '../api/options';
import { LockClosedError } from '../errors';
import { WaitBudget } from '../leasing/wait-budget';
import type { LeaseManager } from '../leasing/manager';
import { checkInteger, checkKeys, checkNoMore, readLockOptions } from '../options';
import { onAbort } from '../signals';
import type { LatchState } from '../state';
import type { Action, Change, LatchStore, LatchView, Round, Sighting } from '../stores/latches';
import { deleted, forgotten, timedOut } from './errors';

export class NamedLatch implements CountDownLatch {
  readonly #leases: LeaseManager;
  readonly #store: LatchStore;
  readonly #defaultWaitMs: number;
  /** Where and when this object last saw the latch counting. */
  #counting: Sighting | undefined;

  constructor(
    readonly name: string,
    leases: LeaseManager,
    defaultWaitMs: number,
  ) {
    this.#leases = leases;
    this.#store = leases.store.latches!;
    this.#defaultWaitMs = defaultWaitMs;
  }

  async trySetCount(count: number): Promise<boolean> {
    checkInteger('count', count, 0);
    checkNoMore('trySetCount', arguments[1]);
    if (count === 0) {
      const view = await this.#read();
      this.#note(view);
      return view.count === 0;
    }
    const { changed, sighting } = await this.#change('set', count);
    this.#counting = sighting;
    return changed;
  }

  async countDown(): Promise<void> {
    checkNoMore('countDown', arguments[0]);
    await this.#change('down');
  }

  async getCount(): Promise<number> {
    checkNoMore('getCount', arguments[0]);
    return this.#trusted(await this.#read()).count;
  }

  async inspect(): Promise<LatchState> {
    checkNoMore('inspect', arguments[0]);
    const { count, ageMs, waitingClients } = await this.#read();
    return { count, ageMs, waitingClients };
  }

  async delete(): Promise<boolean> {
    checkNoMore('delete', arguments[0]);
    const { changed } = await this.#change('delete');
    this.#counting = undefined;
    return changed;
  }

  async wait(options: LatchWaitOptions = {}): Promise<void> {
    checkNoMore('wait', arguments[1]);
    checkKeys(options, ['waitMs', 'signal']);
    const { waitMs = this.#defaultWaitMs, signal } = readLockOptions(options, undefined);
    const closing = this.#leases.closing.signal;
    signal?.throwIfAborted();
    if (closing.aborted) throw new LockClosedError(this.name);

    const stop = new AbortController();
    const listeners = [
      signal && onAbort(signal, () => stop.abort(signal.reason)),
      onAbort(closing, () => stop.abort(new LockClosedError(this.name))),
    ];
    const waiting = this.#leases.keepAliveFor(this.#untilZero(new WaitBudget(waitMs, stop.signal)));
    await waiting.finally(() => listeners.forEach((unlisten) => unlisten?.()));
  }

  async #untilZero(budget: WaitBudget): Promise<void> {
    const { name } = this;
    const { latchWakeups } = this.#leases;
    let wakeup = latchWakeups.next(name);
    // However short the limit, the first answer is waited for.
    const first = this.#watch(undefined, budget);
    await new WaitBudget(Infinity, budget.signal).waitFor(first.catch(() => {}));
    let view = this.#trusted(await first);

    while (view.count > 0 && !view.outcome) {
      const { round, count } = view;
      const within = async (event: Promise<unknown>): Promise<void> => {
        if (!(await budget.waitFor(event))) throw timedOut(name, budget.waitMs, count);
      };
      await within(wakeup.woken);
      wakeup = latchWakeups.next(name);
      const next = wakeup.views.get(round!) ?? this.#watch(round);
      wakeup.views.set(round!, next);
      await within(next.catch(() => {}));
      view = await next;
    }
    if (view.outcome === 'forgotten') throw forgotten(name);
    this.#note(view);
    if (view.outcome === 'deleted') throw deleted(name);
  }

  #change(action: Action, count?: number): ReturnType<Change> {
    return this.#leases.query(this.name, this.#store.change(this.name, action, count));
  }

  #read(): Promise<LatchView> {
    return this.#leases.query(this.name, () => this.#store.read(this.name));
  }

  #watch(round: Round | undefined, budget?: WaitBudget): Promise<LatchView> {
    return this.#leases.query(this.name, () => this.#store.watch(this.name, round), budget);
  }

  /** An absent latch is at zero, unless there is reason to think that Redis has lost it. */
  #trusted(view: LatchView): LatchView {
    const { count, outcome, sighting, recovering, tracedAt = 0 } = view;
    const seen = this.#counting;
    const isInDoubt = recovering || (seen && seen.server !== sighting?.server);
    // An old snapshot may have traces of an earlier round.
    if (count === 0 && !outcome && isInDoubt && tracedAt <= (seen?.at ?? 0)) throw forgotten(this.name);
    this.#note(view);
    return view;
  }

  #note({ count, sighting }: LatchView): void {
    this.#counting = count > 0 ? sighting : undefined;
  }
}
