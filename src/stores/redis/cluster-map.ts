import type { Cluster, ClusterNode } from 'ioredis';
import { inRootContext } from '../../timers';
import { OWN_OPTIONS, type Dial } from './connection';
import { Link, type LinkSettings } from './link';
import type { Topology } from './topology';

const REDISCOVER_MS = 250;

/**
 * A Redis Cluster. ioredis finds the nodes, but requests go straight to them: its own routing repeats
 * commands, and would not keep a WAIT on the connection of its write.
 */
export class ClusterMap implements Topology {
  readonly #cluster: Cluster;
  readonly #settings: LinkSettings;
  #links = new Map<string, Link>();
  #slots: string[][] = [];
  #nodes: ClusterNode[] = [];
  #scout: Cluster | undefined;
  #discovery: Promise<void> | undefined;
  #discoveredAt = -Infinity;
  #closed = false;

  constructor(cluster: Cluster, settings: LinkSettings) {
    this.#cluster = cluster;
    this.#settings = settings;
  }

  link(slot: number): Link | undefined {
    return this.#links.get(this.#slots[slot]?.[0] ?? '');
  }

  links(): Link[] {
    return [...this.#links.values()];
  }

  discover(): Promise<void> {
    return (this.#discovery ??= inRootContext(() => this.#readSlots()).finally(() => {
      this.#discovery = undefined;
      this.#discoveredAt = performance.now();
    }));
  }

  doubt(): void {
    // Whoever failed asks again, and reports the error if it lasts.
    if (performance.now() - this.#discoveredAt > REDISCOVER_MS) this.discover().catch(() => {});
  }

  close(): void {
    this.#closed = true;
    this.#scout?.disconnect();
    for (const link of this.#links.values()) link.close();
  }

  async #readSlots(): Promise<void> {
    if (this.#closed) throw new Error('Connection is closed.');
    const scout = this.#cluster.duplicate(this.#nodes, {
      lazyConnect: true,
      enableReadyCheck: false,
      clusterRetryStrategy: null,
      shardedSubscribers: false,
      redisOptions: { ...this.#cluster.options.redisOptions, ...OWN_OPTIONS },
    });
    this.#scout = scout;
    let cause: Error | undefined;
    scout.on('error', (error: Error & { lastNodeError?: Error }) => (cause ??= error.lastNodeError ?? error));
    try {
      await scout.connect();
      if (!this.#closed) this.#adopt(scout);
    } catch (error) {
      // Start from the user's own list of nodes next time.
      this.#nodes = [];
      throw cause ?? error;
    } finally {
      this.#scout = undefined;
      scout.disconnect();
    }
  }

  #adopt(scout: Cluster): void {
    const links = new Map<string, Link>();
    for (const node of scout.nodes('master')) {
      const address = `${node.options.host}:${node.options.port}`;
      const dial: Dial = (options) => node.duplicate(options);
      links.set(address, this.#links.get(address) ?? new Link(dial, this.#settings));
    }
    for (const [address, link] of this.#links) if (!links.has(address)) link.close();
    this.#links = links;
    this.#slots = scout.slots;
    this.#nodes = scout.nodes('all').map(({ options: { host, port } }) => ({ host, port }));
  }
}
