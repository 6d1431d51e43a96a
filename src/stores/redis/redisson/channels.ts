import { backgroundInterval } from '../../../timers';
import { HEARTBEAT_MS } from '../../store';
import type { Keys } from '../keys';
import type { Link } from '../link';
import { Subscriber } from '../subscriber';
import type { Topology } from '../topology';
import { companionOf, lockChannel, placeChannel, readWriteChannel } from './names';
import { Race, type Resume } from './race';

interface Watch {
  /** By lock name: `a` and `{a}` have the same channel. */
  readonly races: Map<string, Race>;
  readonly link: Link;
  /** Those on which Java's plain and read/write locks announce a release, and their companions. */
  readonly channels: string[];
  /** Those on which its fair lock wakes our places. Their numbers are reused, so they stay few. */
  readonly places: string[];
  seenAt: number;
  subscribedAt: number;
}

/**
 * Hears Java release the locks that this client waits for. lua/redisson/ is the other direction.
 * Each channel is subscribed on the node that has its lock, where sharded messages stay.
 */
export class RedissonChannels {
  readonly #topology: Topology;
  readonly #keys: Keys;
  readonly #stallMs: number;
  readonly #resume: Resume;
  /** By the channel of the plain lock, and by each channel. */
  readonly #watches = new Map<string, Watch>();
  readonly #listening = new Map<string, Watch>();
  readonly #subscribers = new Map<Link, Subscriber>();
  readonly #tidying = backgroundInterval(() => this.#tidy(), HEARTBEAT_MS);

  constructor(topology: Topology, keys: Keys, stallMs: number, resume: Resume) {
    this.#topology = topology;
    this.#keys = keys;
    this.#stallMs = stallMs;
    this.#resume = resume;
  }

  /** Called with every answer to a waiter, so at least once per heartbeat. */
  watch(name: string): void {
    const link = this.#topology.link(this.#keys.slot(name));
    if (!link) return;
    const key = this.#keys.lock(name);
    const channel = lockChannel(key);
    const now = performance.now();
    const known = this.#watches.get(channel);
    if (known && known.link !== link) this.#unsubscribe(channel, known);
    const watch = this.#watches.get(channel) ?? {
      races: new Map<string, Race>(),
      link,
      channels: [channel, readWriteChannel(key)].flatMap((each) => [each, companionOf(each)]),
      places: [],
      seenAt: now,
      subscribedAt: -Infinity,
    };
    this.#watches.set(channel, watch);
    watch.seenAt = now;
    const isNew = !watch.races.has(name);
    if (isNew) watch.races.set(name, new Race(name, this.#resume));
    // Subscribing again tests the connection, and mends a sharded subscription that the server dropped.
    if (isNew || now - watch.subscribedAt > HEARTBEAT_MS / 2) void this.#subscribe(watch, isNew);
  }

  /** Follows `watch` when our waiters have places in the queue of Java's fair lock, numbered up to `count`. */
  watchPlaces(name: string, count: number): void {
    const key = this.#keys.lock(name);
    const watch = this.#watches.get(lockChannel(key));
    if (!watch || watch.places.length >= count) return;
    while (watch.places.length < count) watch.places.push(placeChannel(key, watch.places.length + 1));
    void this.#subscribe(watch, true);
  }

  close(): void {
    clearInterval(this.#tidying);
    for (const watch of this.#watches.values()) for (const race of watch.races.values()) race.reset();
    for (const subscriber of this.#subscribers.values()) subscriber.close();
  }

  async #subscribe(watch: Watch, mayHaveMissed: boolean): Promise<void> {
    watch.subscribedAt = performance.now();
    const subscriber = this.#subscriberOn(watch.link);
    const channels = [...watch.channels, ...watch.places];
    for (const channel of channels) this.#listening.set(channel, watch);
    // Redisson uses sharded channels in Cluster where the server has them; we hear both kinds.
    const [subscribed] = await Promise.all([
      subscriber.send((redis) => redis.subscribe(...channels)),
      this.#keys.cluster && subscriber.send((redis) => redis.ssubscribe(...channels)),
    ]);
    if (subscribed && mayHaveMissed) for (const name of watch.races.keys()) void this.#resume(name);
  }

  #unsubscribe(channel: string, watch: Watch): void {
    const channels = [...watch.channels, ...watch.places];
    this.#watches.delete(channel);
    for (const each of channels) this.#listening.delete(each);
    for (const race of watch.races.values()) race.reset();
    const subscriber = this.#subscriberOn(watch.link);
    if (!this.#isWatched(watch.link)) {
      subscriber.close();
      this.#subscribers.delete(watch.link);
      return;
    }
    void subscriber.send((redis) => redis.unsubscribe(...channels));
    if (this.#keys.cluster) void subscriber.send((redis) => redis.sunsubscribe(...channels));
  }

  #isWatched(link: Link): boolean {
    for (const watch of this.#watches.values()) if (watch.link === link) return true;
    return false;
  }

  #subscriberOn(link: Link): Subscriber {
    let subscriber = this.#subscribers.get(link);
    if (!subscriber) {
      subscriber = new Subscriber(link.dial, this.#stallMs, {
        subscribe: async () => {
          const here = [...this.#watches.values()].filter((watch) => watch.link === link);
          await Promise.all(here.map((watch) => this.#subscribe(watch, true)));
        },
        receive: (channel, message) => this.#receive(channel, message),
      });
      this.#subscribers.set(link, subscriber);
    }
    return subscriber;
  }

  #receive(channel: string, message: string): void {
    const watch = this.#listening.get(channel);
    for (const [name, race] of watch?.races ?? []) {
      // Node clients publish 00 and 01. They have already served the queue, so only Java's messages need an answer.
      if (message === '00' || message === '01') race.reset();
      else if (watch!.channels.includes(channel)) void race.run();
      // The fair lock keeps our turn for us.
      else void this.#resume(name);
    }
  }

  #tidy(): void {
    const now = performance.now();
    for (const [channel, watch] of this.#watches) {
      if (now - watch.seenAt > 2 * HEARTBEAT_MS) this.#unsubscribe(channel, watch);
    }
  }
}
