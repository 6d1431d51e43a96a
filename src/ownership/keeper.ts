import { onAbort, watchfulController } from '../signals';
import { settleAll } from './leaving';
import { tick, type Section } from './section';

/** One `holdUntilEnd`: the sections that it keeps open after the calls that made them have left. */
export class Keeper {
  readonly openedAt = tick();
  running = true;
  /** By key: the kept section, or the end of the call that is asking for it. */
  readonly byKey = new Map<string, Section | Promise<unknown>>();
  /** For each kept section, how many calls have entered it and not given it back unused. */
  readonly #uses = new Map<Section, { key: string; count: number; unlisten: () => void }>();
  readonly #controller = watchfulController(() => this.sections.forEach(({ owner }) => owner.checkClock()));
  #outer: Keeper | undefined;
  readonly #unlistenOuter: (() => void) | undefined;

  /**
   * @param outer The one that it is nested in. That keeps the lock, as a transaction does after a savepoint. This one
   * keeps a turn within it, since it may as well be a transaction of its own, with others beside it.
   */
  constructor(outer: Keeper | undefined) {
    this.#outer = outer;
    const follow = (): void => this.#controller.abort(outer!.signal.reason);
    if (outer?.signal.aborted) follow();
    this.#unlistenOuter = outer && onAbort(outer.signal, follow);
  }

  /** The nearest one around it that still runs. */
  get outer(): Keeper | undefined {
    while (this.#outer && !this.#outer.running) this.#outer = this.#outer.#outer;
    return this.#outer;
  }

  /** The one that keeps what code in its context takes now. */
  get current(): Keeper | undefined {
    return this.running ? this : this.outer;
  }

  /** Its own, and those of the ones around it. */
  get sections(): Section[] {
    const sections = [...this.#uses.keys()];
    for (let at = this.outer; at; at = at.outer)
      for (const section of at.#uses.keys()) sections.push(section);
    return sections;
  }

  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  keeps(section: Section): boolean {
    return this.#uses.has(section) || (this.outer?.keeps(section) ?? false);
  }

  use(key: string, section: Section): void {
    const { signal } = section.owner;
    const listen = (): (() => void) => onAbort(signal, () => this.#controller.abort(signal.reason));
    const use = this.#uses.get(section) ?? { key, count: 0, unlisten: listen() };
    use.count++;
    this.#uses.set(section, use);
  }

  /** Undoes a `use` under which no code has run, such as that of a multi-lock that did not get all its members. */
  async giveBack(section: Section | undefined): Promise<void> {
    const use = section && this.#uses.get(section);
    if (!use) return this.outer?.giveBack(section);
    if (--use.count > 0) return;
    this.#uses.delete(section);
    use.unlisten();
    if (this.byKey.get(use.key) === section) this.byKey.delete(use.key);
    await section.leave().catch(() => {});
    if (this.running) await this.outer?.giveBack(section.parent);
  }

  /** Rejects if a lock was lost. */
  async release(): Promise<void> {
    const sections = [...this.#uses.keys()];
    this.running = false;
    this.#uses.clear();
    this.byKey.clear();
    this.#unlistenOuter?.();
    await settleAll(sections.map((section) => section.leave()));
    this.outer?.signal.throwIfAborted();
  }
}
