import type { CountDownLatch } from '../api/latch';
import type { LatchWaitOptions } from '../api/options';
import { LockClosedError } from '../errors';
import { Patience } from '../leasing/patience';
import type { Tickets } from '../leasing/tickets';
import { checkInteger, checkKeys, checkNoMore, readLockOptions } from '../options';
import { onAbort } from '../signals';
import type { LatchState } from '../state';
import type { LatchStore, LatchView, Round, Sighting } from '../stores/latches';
import { deleted, forgotten, timedOut } from './errors';

export class NamedLatch implements CountDownLatch {
  readonly #tickets: Tickets;
  readonly #store: LatchStore;
  readonly #defaultWaitMs: number;
  /** Where and when this object last saw the latch counting. */
  #counting: Sighting | undefined;

  constructor(
    readonly name: string,
    tickets: Tickets,
    defaultWaitMs: number,
  ) {
    this.#tickets = tickets;
    this.#store = tickets.store.latches!;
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
    const { changed, sighting } = await this.#tickets.query(this.name, this.#store.set(this.name, count));
    this.#counting = sighting;
    return changed;
  }

  async countDown(): Promise<void> {
    checkNoMore('countDown', arguments[0]);
    await this.#tickets.query(this.name, this.#store.countDown(this.name));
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
    const { changed } = await this.#tickets.query(this.name, this.#store.delete(this.name));
    this.#counting = undefined;
    return changed;
  }

  async wait(options: LatchWaitOptions = {}): Promise<void> {
    checkNoMore('wait', arguments[1]);
    checkKeys(options, ['waitMs', 'signal']);
    const { waitMs = this.#defaultWaitMs, signal } = readLockOptions(options, undefined);
    const { bells } = this.#tickets;
    signal?.throwIfAborted();
    if (bells.isClosed) throw new LockClosedError(this.name);

    const stop = new AbortController();
    const unlisten = signal && onAbort(signal, () => stop.abort(signal.reason));
    const leave = bells.join(() => stop.abort(new LockClosedError(this.name)));
    try {
      await this.#untilZero(new Patience(waitMs, stop.signal));
    } finally {
      leave();
      unlisten?.();
    }
  }

  async #untilZero(patience: Patience): Promise<void> {
    const { name } = this;
    const { bells } = this.#tickets;
    let bell = bells.next(name);
    // However short the limit, the first answer is waited for.
    const first = this.#watch(undefined, patience);
    await new Patience(Infinity, patience.signal).waitFor(first.catch(() => {}));
    let view = this.#trusted(await first);

    while (view.count > 0 && !view.outcome) {
      const { round, count } = view;
      const within = async (event: Promise<unknown>): Promise<void> => {
        if (!(await patience.waitFor(event))) throw timedOut(name, patience.waitMs, count);
      };
      await within(bell.rung);
      bell = bells.next(name);
      const next = bell.views.get(round!) ?? this.#watch(round);
      bell.views.set(round!, next);
      await within(next.catch(() => {}));
      view = await next;
    }
    if (view.outcome === 'forgotten') throw forgotten(name);
    this.#note(view);
    if (view.outcome === 'deleted') throw deleted(name);
  }

  #read(): Promise<LatchView> {
    return this.#tickets.query(this.name, () => this.#store.read(this.name));
  }

  #watch(round: Round | undefined, patience?: Patience): Promise<LatchView> {
    return this.#tickets.query(this.name, () => this.#store.watch(this.name, round), patience);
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
