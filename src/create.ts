import type { Cluster, Redis } from 'ioredis';
import { Locks } from './client';
import {
  checkInteger,
  checkKeys,
  checkText,
  show,
  type LocksOptions,
  type MemoryLocksOptions,
  type RedisLocksOptions,
} from './options';
import { MemoryStore } from './stores/memory';
import { QuorumStore } from './stores/quorum/store';
import { RedisStore } from './stores/redis/store';
import type { Store, StoreClient } from './stores/store';
import { clientForUrl } from './url';

const MEMORY_KEYS = ['watchdogMs', 'label'];
const REDIS_KEYS = ['redis', 'quorum', 'prefix', 'unavailableMs', 'replicas', 'redisson', ...MEMORY_KEYS];

/** Makes a client for locks on Redis. It connects when it is first used. */
export function createLocks(options: LocksOptions): Locks {
  if (typeof options === 'string' || isIoredis(options)) {
    throw new TypeError('createLocks takes an options object: write createLocks({ redis }).');
  }
  checkKeys(options, REDIS_KEYS);
  const { redis, quorum, redisson = false, replicas } = options;
  if (typeof redisson !== 'boolean')
    throw new TypeError(`redisson must be true or false; got ${show(redisson)}.`);
  const common = commonOptions(options);
  const storeOptions = {
    prefix: checkText('prefix', options.prefix ?? (redisson ? '' : 'lock:'), 0),
    replicas: replicas === undefined ? undefined : checkInteger('replicas', replicas, 0),
    watchdogMs: common.watchdogMs,
    redisson,
  };
  const storeOn =
    (server: Redis | Cluster) =>
    (client: StoreClient): Store =>
      new RedisStore(server, client, storeOptions);

  if (quorum === undefined) return new Locks(storeOn(toClient('redis', redis)), common);
  if (redis !== undefined || redisson)
    throw new TypeError('quorum cannot be combined with redis or redisson.');
  const members = toQuorum(quorum).map(storeOn);
  return new Locks((client) => new QuorumStore(members, client), common);
}

/** Makes a client whose locks live in itself: for a program of one process, and for unit tests. */
export function createMemoryLocks(options: MemoryLocksOptions = {}): Locks {
  checkKeys(options, MEMORY_KEYS);
  return new Locks((client) => new MemoryStore(client), commonOptions(options));
}

function commonOptions({ watchdogMs = 30_000, unavailableMs = 10_000, label }: RedisLocksOptions): {
  watchdogMs: number;
  unavailableMs: number;
  label: string | undefined;
} {
  return {
    watchdogMs: checkInteger('watchdogMs', watchdogMs, 100),
    unavailableMs: checkInteger('unavailableMs', unavailableMs, 1),
    label: label === undefined ? undefined : checkText('label', label, 1, 256),
  };
}

/** By shape, since the application's ioredis may be another copy than ours. */
function isIoredis(value: unknown): value is Redis | Cluster {
  const client = value as Partial<Redis> | undefined;
  return typeof client?.duplicate === 'function' && typeof client.isCluster === 'boolean';
}

function toClient(option: string, value: unknown): Redis | Cluster {
  if (isIoredis(value)) return value;
  if (typeof value !== 'string') {
    throw new TypeError(
      `${option} must be an ioredis Redis or Cluster, or a redis:// URL; got ${show(value)}.`,
    );
  }
  return clientForUrl(option, value);
}

function toQuorum(servers: unknown): (Redis | Cluster)[] {
  if (!Array.isArray(servers))
    throw new TypeError(`quorum must be an array of servers; got ${show(servers)}.`);
  if (servers.length < 3) throw new RangeError(`quorum needs at least 3 servers; got ${servers.length}.`);
  const clients = servers.map((server) => toClient('Each server of quorum', server));
  const addresses = clients.map((client) => {
    const { host, port, path, sentinels } = (client as Redis).options;
    return client.isCluster || sentinels ? client : (path ?? `${host}:${port}`);
  });
  if (new Set(addresses).size < clients.length) throw new RangeError('quorum names one server twice.');
  return clients;
}
