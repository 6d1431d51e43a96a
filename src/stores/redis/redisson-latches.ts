import { RESERVED_PREFIX } from '../../options';
import { backgroundInterval } from '../../timers';
import type { LatchStore, LatchView, Round } from '../latches';
import { HEARTBEAT_MS } from '../store';
import type { Keys } from './keys';
import type { Link } from './link';
import { Subscriber } from './subscriber';
import type { Topology } from './topology';

/** The subscription to one latch's channel, on the node that has the latch. */
interface Ear {
  readonly name: string;
  link: Link;
  seenAt: number;
  /** From now until the next zero. Waiters share it, and so their reads. */
  round: HeardRound;
}

interface HeardRound {
  /** The round as Redis last named it. */
  readonly stored: Round | undefined;
  /** Shared by all rounds since the last zero. */
  readonly heard: { zero: boolean };
}

const MARKER = ':marker';

const newRound = (): HeardRound => ({ stored: undefined, heard: { zero: false } });

/**
 * Hears Java bring latches to zero; lua/lib/redisson-latch.lua is the other direction. That message is the only
 * sign of a zero if Java sets a new count at once.
 */
export class RedissonLatches implements LatchStore {
  readonly read: LatchStore['read'];
  readonly set: LatchStore['set'];
  readonly countDown: LatchStore['countDown'];
  readonly delete: LatchStore['delete'];
  readonly #ears = new Map<string, Ear>();
  readonly #subscribers = new Map<Link, Subscriber>();
  readonly #tidying = backgroundInterval(() => this.#tidy(), HEARTBEAT_MS);
  #closed = false;

  constructor(
    private readonly latches: LatchStore,
    private readonly topology: Topology,
    private readonly keys: Keys,
    private readonly settings: { readonly cluster: boolean; readonly stallMs: number },
    private readonly wake: (name: string) => void,
  ) {
    this.read = latches.read.bind(latches);
    this.set = latches.set.bind(latches);
    this.countDown = latches.countDown.bind(latches);
    this.delete = latches.delete.bind(latches);
  }

  async watch(name: string, round?: Round): Promise<LatchView> {
    const known = round as HeardRound | undefined;
    const view = known?.heard.zero ? undefined : await this.latches.watch(name, known?.stored);
    if (!view || known?.heard.zero) return { count: 0, ageMs: null, waitingClients: 0, outcome: 'zero' };
    const link = this.topology.link(this.keys.slot(name));
    if (view.outcome || view.count === 0 || this.#closed) return view;
    if (!link) return { ...view, round: { ...(known ?? newRound()), stored: view.round } };

    const ear = this.#earFor(name, link);
    // Subscribing again tests the connection, and mends a sharded subscription that the server dropped.
    const subscribed = this.#subscribe(link, this.#channelOf(name));
    // Its answer comes after every earlier message, so a newcomer does not take the last round's zero for its own.
    if (!known) await subscribed;
    if (ear.round.stored !== view.round) ear.round = { ...ear.round, stored: view.round };
    if (known) return { ...view, round: ear.round };
    // The count may have reached zero before the subscription began.
    return this.watch(name, ear.round);
  }

  /** Java's latch looks like any other number, so only those with a marker are found. */
  async *names(
    pattern: string,
    scan: (match: string, type: string) => AsyncIterable<string[]>,
  ): AsyncIterable<string[]> {
    const { cluster } = this.settings;
    const match = this.keys.scanPattern(`${RESERVED_PREFIX}${cluster ? '{*}' : ''}${pattern}${MARKER}`);
    for await (const markers of scan(match, 'string')) {
      const stems = markers.map((key) => key.slice(this.keys.channelPrefix.length, -MARKER.length));
      yield cluster ? stems.map((stem) => stem.slice(stem.indexOf('}') + 1)) : stems;
    }
  }

  close(): void {
    this.#closed = true;
    clearInterval(this.#tidying);
    for (const subscriber of this.#subscribers.values()) subscriber.close();
  }

  /** Unlike a lock's, it has braces even if the key does. */
  #channelOf(name: string): string {
    return `redisson_countdownlatch__channel__{${this.keys.lock(name)}}`;
  }

  #earFor(name: string, link: Link): Ear {
    const channel = this.#channelOf(name);
    const ear = this.#ears.get(channel) ?? { name, link, seenAt: 0, round: newRound() };
    if (ear.link !== link) this.#unsubscribe(ear.link, channel);
    this.#ears.set(channel, ear);
    return Object.assign(ear, { link, seenAt: performance.now() });
  }

  /** Redisson uses sharded channels in Cluster where the server has them; we hear both kinds. */
  #subscribe(link: Link, channel: string): Promise<unknown> {
    const subscriber = this.#subscribers.get(link) ?? this.#connect(link);
    return Promise.all([
      subscriber.send((redis) => redis.subscribe(channel)),
      this.settings.cluster && subscriber.send((redis) => redis.ssubscribe(channel)),
    ]);
  }

  #unsubscribe(link: Link, channel: string): void {
    const subscriber = this.#subscribers.get(link);
    void subscriber?.send((redis) => redis.unsubscribe(channel));
    if (this.settings.cluster) void subscriber?.send((redis) => redis.sunsubscribe(channel));
  }

  #connect(link: Link): Subscriber {
    const subscriber = new Subscriber(link.dial, this.settings.stallMs, {
      subscribe: async () => {
        const here = [...this.#ears].filter(([, ear]) => ear.link === link);
        await Promise.all(here.map(([channel]) => this.#subscribe(link, channel)));
        for (const [, { name }] of here) this.wake(name);
      },
      receive: (channel, message) => {
        const ear = this.#ears.get(channel);
        if (ear?.link !== link || message !== '0') return;
        ear.round.heard.zero = true;
        ear.round = newRound();
        this.wake(ear.name);
      },
    });
    this.#subscribers.set(link, subscriber);
    return subscriber;
  }

  #tidy(): void {
    const inUse = new Set<Link>();
    for (const [channel, { link, seenAt }] of this.#ears) {
      if (performance.now() - seenAt <= 2 * HEARTBEAT_MS) inUse.add(link);
      else if (this.#ears.delete(channel)) this.#unsubscribe(link, channel);
    }
    for (const [link, subscriber] of this.#subscribers) {
      if (!inUse.has(link) && this.#subscribers.delete(link)) subscriber.close();
    }
  }
}
