import { backgroundInterval } from '../../../timers';

const LOSSES_BEFORE_PRESSING = 3;
const PRESS_MS = 1;

/** Settles a lock. Resolves to whether Java holds it while it is this client's turn; never rejects. */
export type Resume = (name: string) => Promise<boolean>;

/**
 * Competes with Java's waiters for one lock. Redisson's release deletes the key, so whoever asks first wins, and a
 * client further from Redis than Java would always lose. After a few losses this "presses": it sends requests
 * continuously, so that one arrives between two of Java's holds.
 */
export class Race {
  readonly #settle: () => Promise<boolean>;
  #losses = 0;
  #firstLossAt = 0;
  #pressUntil = 0;
  #pressing: NodeJS.Timeout | undefined;
  /** Answers to requests from before the last reset say nothing about the present. */
  #round = 0;

  constructor(name: string, resume: Resume) {
    this.#settle = () => resume(name);
  }

  /** Java has released the lock. */
  async run(): Promise<void> {
    if (!(await this.#loses())) return;
    const now = performance.now();
    if (++this.#losses === 1) this.#firstLossAt = now;
    if (this.#losses < LOSSES_BEFORE_PRESSING) return;
    // Presses for as long as it has been losing, which should cover Java's next hold.
    this.#pressUntil = now + (now - this.#firstLossAt);
    this.#pressing ??= backgroundInterval(() => this.#press(), PRESS_MS);
  }

  reset(): void {
    this.#round++;
    this.#losses = 0;
    this.#stopPressing();
  }

  async #loses(): Promise<boolean> {
    const round = this.#round;
    const lost = await this.#settle();
    if (round !== this.#round) return false;
    if (!lost) this.reset();
    return lost;
  }

  #press(): void {
    if (performance.now() > this.#pressUntil) this.#stopPressing();
    else void this.#loses();
  }

  #stopPressing(): void {
    clearInterval(this.#pressing);
    this.#pressing = undefined;
  }
}
