import type { Cluster, Redis } from 'ioredis';
import { RESERVED_PREFIX } from '../../options';
import type { Holder, LockState, Waiter } from '../../state';
import { inRootContext, soon } from '../../timers';
import type { LatchStore } from '../latches';
import type { MemberIfBusy, MemberStore, MemberTicket } from '../member';
import type { Busy, Grant, Queued, Release, Renewal, Reply, Ticket } from '../store';
import type { Status, StoreClient } from '../store';
import { watchdogRoundMs } from '../store';
import { Batcher } from './batcher';
import { ClusterMap } from './cluster-map';
import { failure } from './failures';
import { Inbox } from './inbox';
import { Keys } from './keys';
import { KeptNames } from './kept-names';
import { RedisLatches } from './latches';
import type { Link, LinkSettings } from './link';
import * as operations from './operations';
import { RedissonLatches } from './redisson-latches';
import { RedissonChannels } from './redisson/channels';
import { WRITER_MARK } from './redisson/names';
import { SingleServer } from './single-server';
import { Sweeper } from './sweeper';
import type { Topology } from './topology';
import * as wire from './wire';

// With a round of the watchdog and a stalled connection, this keeps a grace under 10 s.
const REDIAL_ALLOWANCE_MS = 1500;

export interface RedisStoreOptions {
  readonly prefix: string;
  readonly watchdogMs: number;
  readonly replicas: number | undefined;
  readonly redisson: boolean;
  readonly grace: boolean;
  readonly acceptEviction: boolean;
}

/** Locks on one Redis server, a Sentinel group or a Cluster. Each method is one operation of lua/. */
export class RedisStore implements MemberStore {
  readonly ordered = true;
  readonly latches: LatchStore;
  readonly writerMark: string | undefined;
  readonly #keys: Keys;
  readonly #topology: Topology;
  readonly #batcher: Batcher;
  readonly #inbox: Inbox;
  readonly #redisson: RedissonChannels | undefined;
  readonly #redissonLatches: RedissonLatches | undefined;
  readonly #kept: KeptNames;
  readonly #sweeper = new Sweeper((ticket, release, reply) =>
    operations.release(this.#batcher, ticket, release, reply),
  );
  /** A client that only looks at locks needs no subscriber. */
  #acquires = false;
  #closed = false;

  constructor(redis: Redis | Cluster, client: StoreClient, options: RedisStoreOptions) {
    const cluster = redis.isCluster;
    // Short enough to leave time for a new connection before a lease runs out.
    const stallMs = Math.round(Math.min(Math.max(options.watchdogMs / 3, 1000), 3000));
    const roundMs = watchdogRoundMs(options.watchdogMs);
    const kept = (this.#kept = new KeptNames(roundMs, (name) => this.#linkOf(name), this.renew.bind(this)));
    const recheck = (): void => {
      client.listener.resync();
      kept.checkIn(0);
    };
    const settings: LinkSettings = {
      stallMs,
      cluster,
      replicas: options.replicas,
      acceptEviction: options.acceptEviction,
      redisson: options.redisson,
      graceMs: options.grace ? Math.round(roundMs + stallMs + REDIAL_ALLOWANCE_MS) : 0,
      warn: client.listener.warn,
      keyOfGrace: (slot) => `${keys.helperPrefix(slot)}grace`,
      // Reconnect at once: only a client that knew the old server can notice a restart and begin the grace.
      disconnected: () => soon(recheck),
      began: (event) => (client.listener.recovery(event), soon(recheck)),
    };
    const evicted = (id: string, token: number): void => (
      kept.forget(id),
      client.listener.evicted(id, token)
    );
    // If this fails, the next heartbeat settles the lock.
    const resume = (name: string): Promise<boolean> =>
      operations.query<boolean>(this.#batcher, name, 'resume').catch(() => false);

    const keys = (this.#keys = new Keys((redis.options.keyPrefix ?? '') + options.prefix, cluster));
    const topology = (this.#topology = cluster
      ? new ClusterMap(redis as Cluster, settings)
      : new SingleServer(redis as Redis, settings));
    const inbox = (this.#inbox = new Inbox(
      { ...client, listener: { ...client.listener, evicted } },
      topology,
      keys,
      stallMs,
      (name) => void resume(name),
    ));
    if (options.redisson) this.#redisson = new RedissonChannels(topology, keys, stallMs, resume);
    if (options.redisson) this.writerMark = WRITER_MARK;

    const identity = wire.encodeIdentity(client.label);
    this.#batcher = new Batcher(topology, {
      keys,
      sender: `${+cluster}${+options.redisson} ${client.id} ${keys.channelPrefix}`,
      identityOf: ({ label }) => (label === undefined ? identity : wire.encodeIdentity(label)),
      redisson: options.redisson,
      waiting: (name, now) => {
        inbox.probe(now);
        if (!this.#closed) this.#redisson?.watch(name);
      },
      replied: (notices, confirmed) => {
        // In Cluster no server was known before the first reply.
        if (this.#acquires) inbox.open();
        if (!notices) return;
        for (const notice of notices) {
          if (notice[0] === 'places') this.#redisson?.watchPlaces(keys.nameOf(notice[1]), notice[2]);
          else inbox.deliver(notice, confirmed);
        }
      },
      unanswered: (name) => client.listener.wake(name, 0),
      acquireUnanswered: (ticket) => this.#sweeper.acquireUnanswered(ticket),
      kept: (ticket, { token, keepMs }) => (options.grace ? kept.add(ticket, token!, keepMs!) : undefined),
    });
    this.latches = new RedisLatches(this.#batcher, client.id, () => {
      this.#acquires = true;
      inbox.open();
      inbox.probe(performance.now());
    });
    if (options.redisson) {
      const wake = (name: string): void => client.listener.wake(name, 0);
      this.latches = this.#redissonLatches = new RedissonLatches(
        this.latches,
        topology,
        keys,
        settings,
        wake,
      );
    }
  }

  acquire(ticket: MemberTicket, ifBusy: MemberIfBusy, reply: Reply<Grant | Queued | Busy>): void {
    const objection = this.#topology.objection?.();
    if (objection) return reply.reject(objection);
    this.#acquires = true;
    this.#inbox.open();
    operations.acquire(this.#batcher, ticket, ifBusy, reply);
  }

  renew(ticket: Ticket, renewal: Renewal, reply: Reply<boolean>): void {
    operations.renew(this.#batcher, ticket, renewal, reply);
  }

  release(ticket: Ticket, release: Release, reply: Reply<true | Busy>): void {
    this.#sweeper.release(ticket, release, reply);
  }

  async move(fromId: string, to: Ticket, token: number): Promise<boolean> {
    const objection = this.#topology.objection?.();
    if (objection) throw objection;
    this.#acquires = true;
    this.#inbox.open();
    return operations.move(this.#batcher, fromId, to, token);
  }

  async forceRelease(name: string, horizon: number, from = 0): Promise<void> {
    let cursor = '0';
    do cursor = await operations.query(this.#batcher, name, 'force_release', `${horizon}`, `${from}`, cursor);
    while (cursor !== '0');
  }

  async status(name: string): Promise<Status | undefined> {
    const status = await operations.query<wire.WireStatus | false>(this.#batcher, name, 'status');
    if (!status) return undefined;
    const mode = wire.decodeMode(status.mode);
    return { mode, leaseLeftMs: status.ttl, used: status.used ?? mode.weight, horizon: +status.horizon };
  }

  async inspect(name: string): Promise<LockState> {
    // A scan may give a holder twice.
    const holders = new Map<string, Holder>();
    const waiters: Waiter[] = [];
    for (let cursor: string | undefined = '0'; cursor !== undefined;) {
      const page: wire.WirePage = await operations.query(this.#batcher, name, 'inspect', cursor);
      for (const holder of wire.decodeHolders(name, page)) holders.set(holder.id, holder);
      waiters.push(...wire.decodeWaiters(name, page));
      cursor = page.cursor;
    }
    const graceLeftMs = this.#linkOf(name)?.grace.leftMs();
    const sorted = [...holders.values()].sort((a, b) => (a.token ?? 0) - (b.token ?? 0));
    return { holders: sorted, waiters, ...(graceLeftMs ? { graceLeftMs } : {}) };
  }

  async *names(pattern: string): AsyncIterable<string[]> {
    for await (const keys of this.#scan(this.#keys.scanPattern(pattern), 'hash'))
      yield keys.map((key) => this.#keys.nameOf(key)).filter((name) => !name.startsWith(RESERVED_PREFIX));
    if (this.#redissonLatches) yield* this.#redissonLatches.names(pattern, this.#scan.bind(this));
  }

  async *#scan(match: string, type: string): AsyncIterable<string[]> {
    try {
      await this.#topology.discover();
      for (const link of this.#topology.links()) {
        const connection = await link.open();
        let cursor = '0';
        do {
          const scan = connection.redis.scan(cursor, 'MATCH', match, 'COUNT', 500, 'TYPE', type);
          const [next, keys] = await connection.answer(scan);
          yield keys;
          cursor = next;
        } while (cursor !== '0');
      }
    } catch (error) {
      throw failure(error as Error, false);
    }
  }

  flush(): void {
    inRootContext(this.#batcher.flush);
  }

  async close(): Promise<void> {
    await this.#sweeper.close();
    this.#closed = true;
    this.#kept.close();
    this.#inbox.close();
    this.#redisson?.close();
    this.#redissonLatches?.close();
    this.#topology.close();
  }

  #linkOf(name: string): Link | undefined {
    return this.#topology.link(this.#keys.slot(name));
  }
}
