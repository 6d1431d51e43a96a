import { RESERVED_PREFIX } from '../../options';
import { backgroundInterval } from '../../timers';
import { HEARTBEAT_MS } from '../store';
import type { Keys } from './keys';
import type { Link } from './link';
import { Race, type Resume } from './redisson-race';
import { Subscriber } from './subscriber';
import type { Topology } from './topology';

interface Watch {
  /** By lock name: `a` and `{a}` have the same channel. */
  readonly races: Map<string, Race>;
  readonly link: Link;
  seenAt: number;
  subscribedAt: number;
}

/**
 * Hears Java release the locks that this client waits for. lua/lib/redisson.lua is the other direction.
 * Each channel is subscribed on the node that has its lock, where sharded messages stay.
 */
export class RedissonChannels {
  readonly #topology: Topology;
  readonly #keys: Keys;
  readonly #cluster: boolean;
  readonly #stallMs: number;
  readonly #resume: Resume;
  readonly #watches = new Map<string, Watch>();
  readonly #subscribers = new Map<Link, Subscriber>();
  readonly #tidying = backgroundInterval(() => this.#tidy(), HEARTBEAT_MS);

  constructor(topology: Topology, keys: Keys, cluster: boolean, stallMs: number, resume: Resume) {
    this.#topology = topology;
    this.#keys = keys;
    this.#cluster = cluster;
    this.#stallMs = stallMs;
    this.#resume = resume;
  }

  /** Called with every answer to a waiter, so at least once per heartbeat. */
  watch(name: string): void {
    const link = this.#topology.link(this.#keys.slot(name));
    if (!link) return;
    const key = this.#keys.lock(name);
    const channel = `redisson_lock__channel:${key.includes('{') ? key : `{${key}}`}`;
    const now = performance.now();
    const known = this.#watches.get(channel);
    if (known && known.link !== link) this.#unsubscribe(channel, known);
    const watch = this.#watches.get(channel) ?? {
      races: new Map<string, Race>(),
      link,
      seenAt: now,
      subscribedAt: -Infinity,
    };
    this.#watches.set(channel, watch);
    watch.seenAt = now;
    const isNew = !watch.races.has(name);
    if (isNew) watch.races.set(name, new Race(name, this.#resume));
    // Subscribing again tests the connection, and mends a sharded subscription that the server dropped.
    if (isNew || now - watch.subscribedAt > HEARTBEAT_MS / 2) void this.#subscribe(channel, watch, isNew);
  }

  close(): void {
    clearInterval(this.#tidying);
    for (const watch of this.#watches.values()) for (const race of watch.races.values()) race.reset();
    for (const subscriber of this.#subscribers.values()) subscriber.close();
  }

  async #subscribe(channel: string, watch: Watch, mayHaveMissed: boolean): Promise<void> {
    watch.subscribedAt = performance.now();
    const subscriber = this.#subscriberOn(watch.link);
    const channels = withMarker(channel);
    // Redisson uses sharded channels in Cluster where the server has them; we hear both kinds.
    const [subscribed] = await Promise.all([
      subscriber.send((redis) => redis.subscribe(...channels)),
      this.#cluster && subscriber.send((redis) => redis.ssubscribe(...channels)),
    ]);
    if (subscribed && mayHaveMissed) for (const name of watch.races.keys()) void this.#resume(name);
  }

  #unsubscribe(channel: string, watch: Watch): void {
    this.#watches.delete(channel);
    for (const race of watch.races.values()) race.reset();
    const subscriber = this.#subscriberOn(watch.link);
    if (!this.#isWatched(watch.link)) {
      subscriber.close();
      this.#subscribers.delete(watch.link);
      return;
    }
    void subscriber.send((redis) => redis.unsubscribe(...withMarker(channel)));
    if (this.#cluster) void subscriber.send((redis) => redis.sunsubscribe(...withMarker(channel)));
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
          const here = [...this.#watches].filter(([, watch]) => watch.link === link);
          await Promise.all(here.map(([channel, watch]) => this.#subscribe(channel, watch, true)));
        },
        receive: (channel, message) => {
          for (const race of this.#watches.get(channel)?.races.values() ?? []) {
            // Node clients say 00, and have settled the lock already.
            if (message === '00') race.reset();
            else void race.run();
          }
        },
      });
      this.#subscribers.set(link, subscriber);
    }
    return subscriber;
  }

  #tidy(): void {
    const now = performance.now();
    for (const [channel, watch] of this.#watches) {
      if (now - watch.seenAt > 2 * HEARTBEAT_MS) this.#unsubscribe(channel, watch);
    }
  }
}

/** The second channel lets the script tell our subscribers from Java's. */
function withMarker(channel: string): string[] {
  return [channel, RESERVED_PREFIX + channel];
}
