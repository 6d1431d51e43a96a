import { onAbort, watchfulController } from '../signals';
import { settleAll } from './leaving';
import { tick, type Section } from './section';

/** One `holdUntilEnd`: the sections that it keeps open after the calls that made them have left. */
export class Keeper {
  readonly openedAt = tick();
  /** How many functions it lasts for. A nested `holdUntilEnd` joins the outer one, as a savepoint does. */
  running = 0;
  /** By key: the kept section, or the end of the call that is asking for it. */
  readonly byKey = new Map<string, Section | Promise<unknown>>();
  /** For each kept section, how many calls have entered it and not given it back unused. */
  readonly #uses = new Map<Section, { key: string; count: number; unlisten: () => void }>();
  readonly #controller = watchfulController(() => this.sections.forEach(({ owner }) => owner.checkClock()));

  get sections(): Section[] {
    return [...this.#uses.keys()];
  }

  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  keeps(section: Section): boolean {
    return this.#uses.has(section);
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
    if (!use || --use.count > 0) return;
    this.#uses.delete(section);
    use.unlisten();
    if (this.byKey.get(use.key) === section) this.byKey.delete(use.key);
    await section.leave().catch(() => {});
  }

  /** Rejects if a lock was lost. */
  release(): Promise<void> {
    const { sections } = this;
    this.#uses.clear();
    this.byKey.clear();
    return settleAll(sections.map((section) => section.leave()));
  }
}
