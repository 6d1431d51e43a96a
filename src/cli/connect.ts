import { Cluster, Redis, type RedisOptions } from 'ioredis';
import { createLocks, type Locks, type MemoryLocksOptions } from '../index';
import { clientForUrl } from '../url';
import { EXIT, Failure } from './failures';
import { complain, keepSecret } from './output';

/** The options that say where the locks are. */
export interface ConnectionOptions {
  url: string;
  prefix?: string;
  cluster?: boolean;
  sentinel?: string;
  quorum?: boolean;
  redisson?: boolean;
  timeout: number;
}

type Server = Pick<
  RedisOptions,
  'host' | 'port' | 'path' | 'family' | 'db' | 'username' | 'password' | 'tls'
>;

/** Runs `use` with a client, and closes that afterwards. */
export async function withLocks<T>(
  options: ConnectionOptions & MemoryLocksOptions,
  use: (locks: Locks) => Promise<T>,
): Promise<T> {
  const { url, prefix, quorum, redisson, timeout, watchdogMs, label } = options;
  const servers = url.split(/,(?=rediss?:\/\/)/).map(parseUrl);
  const locks = createLocks({
    ...(quorum
      ? { quorum: servers.map((server) => new Redis(server)) }
      : { redis: clientFor(servers, options), redisson }),
    prefix,
    unavailableMs: timeout,
    watchdogMs,
    label,
  });
  locks.on('warning', ({ message }) => complain(`warning: ${message}`));
  try {
    return await use(locks);
  } finally {
    await locks.close({ drainMs: 0 });
  }
}

/** The client never connects: the library only copies its settings. */
function clientFor(servers: Server[], { cluster, sentinel }: ConnectionOptions): Redis | Cluster {
  const first = servers[0]!;
  const { family, username, password, tls } = first;
  const addresses = servers.map(({ host, port }) => ({ host, port }));
  if (cluster) {
    return new Cluster(addresses, { lazyConnect: true, redisOptions: { family, username, password, tls } });
  }
  if (sentinel !== undefined) {
    const sentinelPassword = process.env.REDIS_SENTINEL_PASSWORD;
    keepSecret(sentinelPassword);
    return new Redis({
      ...first,
      name: sentinel,
      sentinels: addresses,
      sentinelPassword,
      sentinelTLS: tls ? {} : undefined,
      enableTLSForSentinelMode: Boolean(tls),
    });
  }
  if (servers.length > 1)
    throw new Failure(EXIT.usage, 'Several URLs need --cluster, --sentinel or --quorum.');
  return new Redis(first);
}

function parseUrl(url: string): Server {
  const { options } = clientForUrl('--url or REDIS_URL', url);
  keepSecret(options.password);
  return options;
}
