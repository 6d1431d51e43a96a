import { backgroundInterval } from '../../../timers';
import { HEARTBEAT_MS } from '../../store';
import { Subscriber } from '../connection/subscriber';
import type { Settings } from '../settings';
import type { PrimaryClient } from '../topology/primary-client';
import type { Topology } from '../topology/topology';

/** The channels of one lock or latch, and what to do with their messages. */
export interface Topic {
  readonly channels: string[];
  primary?: PrimaryClient;
  wantedAt: number;
  receive(channel: string, message: string): void;
  /** Messages may have been missed. */
  resync(): unknown;
  reset?(): void;
}

/** Listens to Java's channels, each on the node that has its key, where sharded messages stay. */
export class Subscriptions {
  /** By each of their channels. */
  readonly topics = new Map<string, Topic>();
  readonly #subscribers = new Map<PrimaryClient, Subscriber>();
  readonly #tidying = backgroundInterval(() => this.#tidy(2 * HEARTBEAT_MS), HEARTBEAT_MS);
  #closed = false;

  constructor(private readonly host: Settings & { topology: Topology }) {}

  /**
   * Subscribes for the next two heartbeats. Doing so again tests the connection, and mends a sharded subscription
   * that the server dropped.
   */
  async subscribe(name: string, topic: Topic, mayHaveMissed = false): Promise<void> {
    const primary = this.host.topology.primary(this.host.keys.slot(name));
    if (!primary || this.#closed) return;
    const hasMoved = primary !== (topic.primary ?? primary);
    if (hasMoved) this.#unsubscribe(topic);
    topic.primary = primary;
    topic.wantedAt = performance.now();
    for (const channel of topic.channels) this.topics.set(channel, topic);
    if (!this.#subscribers.has(primary)) this.#connect(primary);
    await this.#send('subscribe', topic, mayHaveMissed || hasMoved);
  }

  close(): void {
    this.#closed = true;
    clearInterval(this.#tidying);
    this.#tidy(-Infinity);
  }

  /** Redisson uses sharded channels in Cluster where the server has them; we hear both kinds. */
  async #send(command: 'subscribe' | 'unsubscribe', topic: Topic, mayHaveMissed = false): Promise<void> {
    const subscriber = this.#subscribers.get(topic.primary!);
    const [isDone] = await Promise.all([
      subscriber?.send((redis) => redis[command](...topic.channels)),
      this.host.keys.cluster && subscriber?.send((redis) => redis[`s${command}`](...topic.channels)),
    ]);
    if (isDone && mayHaveMissed) topic.resync();
  }

  #connect(primary: PrimaryClient): void {
    const here = (): Topic[] =>
      [...new Set(this.topics.values())].filter((topic) => topic.primary === primary);
    const subscriber = new Subscriber(primary.dial, this.host.stallMs, {
      subscribe: () => Promise.all(here().map((topic) => this.#send('subscribe', topic, true))),
      receive: (channel, message) => {
        const topic = this.topics.get(channel);
        if (topic?.primary === primary) topic.receive(channel, message);
      },
    });
    this.#subscribers.set(primary, subscriber);
  }

  #unsubscribe(topic: Topic): void {
    for (const channel of topic.channels) this.topics.delete(channel);
    void this.#send('unsubscribe', topic);
    topic.reset?.();
  }

  #tidy(unwantedMs: number): void {
    for (const topic of this.topics.values())
      if (performance.now() - topic.wantedAt > unwantedMs) this.#unsubscribe(topic);
    const inUse = new Set([...this.topics.values()].map(({ primary }) => primary));
    for (const [primary, subscriber] of this.#subscribers) {
      if (!inUse.has(primary) && this.#subscribers.delete(primary)) subscriber.close();
    }
  }
}
