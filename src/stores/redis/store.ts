import type { Cluster, Redis } from 'ioredis';
import { kindConflict, LockUsageError } from '../../errors';
import { RESERVED_PREFIX } from '../../options';
import { quote } from '../../printable';
import type { Holder, LockState, Waiter } from '../../state';
import {
  StoreError,
  type Busy,
  type Grant,
  type IfBusy,
  type Queued,
  type Release,
  type Renewal,
  type Status,
  type Store,
  type StoreClient,
  type Ticket,
} from '../store';
import { Batcher, type Run } from './batch';
import { failure, refusal } from './failures';
import { Inbox } from './inbox';
import { Keys } from './keys';
import { RedissonChannels } from './redisson';
import { Sweeper } from './sweeper';
import { ClusterMap, SingleServer, type Topology } from './topology';
import * as wire from './wire';

export interface RedisStoreOptions {
  readonly prefix: string;
  readonly watchdogMs: number;
  readonly replicas: number | undefined;
  readonly redisson: boolean;
}

interface Request<T> {
  readonly name: string;
  readonly operation: wire.WireOperation;
  readonly ticket?: Ticket;
  readonly claims?: boolean;
  readonly later?: boolean;
  /** May throw. */
  decode(result: never, run: Run): T;
  failed?(error: StoreError): void;
}

/** Locks on one Redis server, a Sentinel group or a Cluster. Each method is one operation of lua/. */
export class RedisStore implements Store {
  readonly ordered = true;
  readonly #keys: Keys;
  readonly #topology: Topology;
  readonly #batcher: Batcher;
  readonly #inbox: Inbox;
  readonly #redisson: RedissonChannels | undefined;
  readonly #sweeper = new Sweeper();
  #closed = false;

  constructor(redis: Redis | Cluster, client: StoreClient, options: RedisStoreOptions) {
    const cluster = redis.isCluster;
    // Short enough to leave time for a new connection before a lease runs out.
    const stallMs = Math.round(Math.min(Math.max(options.watchdogMs / 3, 1000), 3000));
    const settings = { stallMs, replicas: options.replicas, cluster, warn: client.listener.warn };
    const resume = (name: string): void => {
      // If this fails, the next heartbeat settles the lock.
      this.#request({ name, operation: ['resume'], decode: () => {} }).catch(() => {});
    };

    const keys = (this.#keys = new Keys((redis.options.keyPrefix ?? '') + options.prefix, cluster));
    const topology = (this.#topology = cluster
      ? new ClusterMap(redis as Cluster, settings)
      : new SingleServer(redis as Redis, settings));
    const inbox = (this.#inbox = new Inbox(client, topology, keys, stallMs, resume));
    if (options.redisson) this.#redisson = new RedissonChannels(topology, keys, cluster, stallMs, resume);

    const sender = [
      client.id,
      wire.encodeIdentity(client.label),
      keys.channelPrefix,
      cluster,
      options.redisson,
    ];
    this.#batcher = new Batcher(topology, keys, sender, ({ notices, mute }, { confirmed }) => {
      if (mute) inbox.warnOfMissingRight();
      if (notices) for (const notice of notices) inbox.deliver(notice, confirmed === true);
    });
  }

  acquire(ticket: Ticket, ifBusy: IfBusy): Promise<Grant | Queued | Busy> {
    const { id, name, mode, leaseMs, rank, holding } = ticket;
    const later = ifBusy === 'queue-later';
    this.#inbox.open();
    const operation: wire.WireOperation = [
      'acquire',
      id,
      wire.encodeMode(mode),
      `${leaseMs}`,
      later ? 'queue' : ifBusy,
    ];
    if (rank || holding) operation.push(rank ?? false, ...(holding ? [holding] : []));
    return this.#request({
      name,
      operation,
      ticket,
      // A heartbeat rarely finds a grant, which a renewal then confirms.
      claims: !rank,
      later,
      failed: (error) => error.mayRun && this.#sweeper.acquireUnanswered(ticket),
      decode: (result: string | wire.WireQueued | wire.WireBusy, { sentAt, confirmed }) => {
        // In Cluster no server was known before.
        this.#inbox.open();
        if (typeof result === 'string') {
          if (confirmed instanceof StoreError) throw confirmed;
          const standing = confirmed ? 'full' : 'unconfirmed';
          return { type: 'granted', token: Number(result), turns: 1, expiresAt: sentAt + leaseMs, standing };
        }
        if (ifBusy !== 'fail') {
          this.#inbox.probe(sentAt);
          if (!this.#closed) this.#redisson?.watch(name);
        }
        if ('waiting' in result) return wire.decodeBusy(name, result);
        return { type: 'queued', rank: result.rank, epoch: result.epoch, wakeMs: result.wake };
      },
    });
  }

  renew(ticket: Ticket, { token, leaseMs, count, tokenFloor }: Renewal): Promise<boolean> {
    const { id, name, mode } = ticket;
    const operation: wire.WireOperation = [
      'renew',
      id,
      `${token}`,
      wire.encodeMode(mode),
      leaseMs,
      `${count}`,
    ];
    if (tokenFloor !== undefined) operation.push(`${tokenFloor}`);
    return this.#request({
      name,
      operation,
      claims: leaseMs > 0,
      decode: (held: boolean, { confirmed }) => {
        if (!held || leaseMs === 0 || confirmed === true) return held;
        throw confirmed || failure(new Error('a replica joined during the renewal'), true);
      },
    });
  }

  release(ticket: Ticket, release: Release): Promise<true | Busy> {
    const { id, name, mode } = ticket;
    const operation: wire.WireOperation = ['release', id];
    if (release.token !== undefined && mode.kind === 'exclusive') operation.push(`${release.token}`);
    if (release.keepMs) operation.push(release.keepMs);
    const sweep = (): void => {
      if (!this.#closed) this.#sweeper.add(ticket, () => this.release(ticket, release));
    };
    return this.#request({
      name,
      operation,
      claims: Boolean(release.keepMs),
      later: release.later,
      failed: (error) => error.transient && sweep(),
      decode: (result: true | wire.WireBusy) => {
        if (this.#sweeper.isInDoubt(ticket)) sweep();
        return result === true || wire.decodeBusy(name, result);
      },
    });
  }

  forceRelease(name: string, horizon: number): Promise<void> {
    return this.#request({ name, operation: ['force_release', `${horizon}`], decode: () => {} });
  }

  status(name: string): Promise<Status | undefined> {
    return this.#request({
      name,
      operation: ['status'],
      decode: (status: wire.WireStatus | false) => {
        if (!status) return undefined;
        const mode = wire.decodeMode(status.mode);
        return {
          mode,
          leaseLeftMs: status.ttl,
          used: status.used ?? mode.weight,
          horizon: Number(status.horizon),
        };
      },
    });
  }

  async inspect(name: string): Promise<LockState> {
    // A scan may give a holder twice.
    const holders = new Map<string, Holder>();
    const waiters: Waiter[] = [];
    for (let cursor: string | undefined = '0'; cursor !== undefined;) {
      const operation: wire.WireOperation = ['inspect', cursor];
      const page = await this.#request({ name, operation, decode: (result: wire.WirePage) => result });
      for (const holder of wire.decodeHolders(name, page)) holders.set(holder.id, holder);
      waiters.push(...wire.decodeWaiters(name, page));
      cursor = page.cursor;
    }
    return { holders: [...holders.values()].sort((a, b) => (a.token ?? 0) - (b.token ?? 0)), waiters };
  }

  async *names(pattern: string): AsyncIterable<string[]> {
    const match = this.#keys.scanPattern(pattern);
    try {
      await this.#topology.discover();
      for (const link of this.#topology.links()) {
        const connection = await link.open();
        let cursor = '0';
        do {
          const scan = connection.redis.scan(cursor, 'MATCH', match, 'COUNT', 500, 'TYPE', 'hash');
          const [next, keys] = await connection.answer(scan);
          yield keys.map((key) => this.#keys.nameOf(key)).filter((name) => !name.startsWith(RESERVED_PREFIX));
          cursor = next;
        } while (cursor !== '0');
      }
    } catch (error) {
      throw failure(error as Error, false);
    }
  }

  flush(): void {
    this.#batcher.flush();
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#sweeper.stop();
    this.#inbox.close();
    this.#redisson?.close();
    this.#topology.close();
  }

  #request<T>(request: Request<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      const { name, operation, claims = false } = request;
      const fail = (error: StoreError): void => {
        request.failed?.(error);
        reject(error);
      };
      const succeed = (result: unknown, run: Run): void => {
        try {
          if (typeof result === 'object') throwIfFailure(result as wire.WireFailure, request);
          resolve(request.decode(result as never, run));
        } catch (error) {
          reject(error);
        }
      };
      this.#batcher.add({ name, wire: operation, claims, succeed, fail }, request.later);
    });
  }
}

function throwIfFailure({ refused, detail = '', failed }: wire.WireFailure, request: Request<unknown>): void {
  if (refused === 'kind') throw kindConflict(request.name, wire.decodeMode(detail), request.ticket!.mode);
  if (refused === 'foreign') {
    throw new LockUsageError(
      request.name,
      `cannot use the key ${quote(detail)}, which holds other data and was left alone. Choose another name or prefix.`,
    );
  }
  if (failed === undefined) return;
  const { message, cause, transient } = refusal(new Error(failed));
  throw new StoreError(message, cause, transient, true);
}
