import { onAbort, watchfulController } from '../signals';
import { settleAll } from './leaving';
import { tick, type Section } from './section';

/** One `holdUntilEnd`: the sections that it keeps open after the calls that made them have left. */
export class Keeper {
  readonly openedAt = tick();
  running = true;
  /** For each lock: its kept section, or a promise while a call is still asking for it. */
  readonly byKey = new Map<string, Section | Promise<unknown>>();
  /** For each kept section, how many calls have used it. `giveBack` takes one off. */
  readonly #uses = new Map<Section, { key: string; count: number; unlisten: () => void }>();
  readonly #controller = watchfulController(() => this.sections.forEach(({ owner }) => owner.checkClock()));
  #outer: Keeper | undefined;
  readonly #unlistenOuter: (() => void) | undefined;

  /**
   * @param outer The `holdUntilEnd` around this one, which keeps the locks until its own end. This one still keeps
   * its turn on each lock, since it may be a separate transaction with others running beside it.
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

  /** The keeper for locks that are taken in this context now: this one, or an outer one once this has ended. */
  get current(): Keeper | undefined {
    return this.running ? this : this.outer;
  }

  /** The sections that it keeps, and those that the outer keepers do. */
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
    const use = this.#uses.get(section) ?? { key, count: 0, unlisten: section.abortOnLoss(this.#controller) };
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
