import { backgroundInterval } from '../../../timers';
import type { Operations } from '../protocol/operations';
import { RELEASE_CHANNELS } from './names';
import type { Topic } from './subscriptions';

const LOSSES_BEFORE_PRESSING = 3;
const PRESS_MS = 1;

/**
 * Competes with Java's waiters for one lock. Redisson's release deletes the key, so whoever asks first wins, and a
 * client further from Redis than Java would always lose. After a few losses this "presses": it sends requests
 * continuously, so that one arrives between two of Java's holds.
 */
export class Race implements Topic {
  /** Nearly always one, but `a` and `{a}` have the same channels. */
  readonly names = new Set<string>();
  wantedAt = 0;
  #losses = 0;
  #firstLossAt = 0;
  #pressUntil = 0;
  #pressing: NodeJS.Timeout | undefined;
  /** Answers to requests from before the last reset say nothing about the present. */
  #round = 0;

  constructor(
    readonly channels: string[],
    private readonly operations: Operations,
  ) {}

  receive(channel: string, message: string): void {
    // Node clients publish 00 and 01. They have already served the queue, so only Java's messages need an answer.
    if (message === '00' || message === '01') this.reset();
    // The fair lock keeps our turn for us.
    else if (this.channels.indexOf(channel) >= RELEASE_CHANNELS) void this.resync();
    else void this.#run();
  }

  /** Gives whether Java holds the lock while it is this client's turn. After a failure, a heartbeat settles it. */
  async resync(): Promise<boolean> {
    const settling = [...this.names].map((name) => this.operations.run(name, 'settle').catch(() => [false]));
    return (await Promise.all(settling)).some(([isLost]) => isLost);
  }

  reset(): void {
    this.#round++;
    this.#losses = 0;
    this.#stopPressing();
  }

  async #run(): Promise<void> {
    if (!(await this.#loses())) return;
    const now = performance.now();
    if (++this.#losses === 1) this.#firstLossAt = now;
    if (this.#losses < LOSSES_BEFORE_PRESSING) return;
    // Presses for as long as it has been losing, which should cover Java's next hold.
    this.#pressUntil = now + (now - this.#firstLossAt);
    this.#pressing ??= backgroundInterval(() => this.#press(), PRESS_MS);
  }

  async #loses(): Promise<boolean> {
    const round = this.#round;
    const lost = await this.resync();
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
