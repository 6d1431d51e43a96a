import { Redis, type Cluster, type RedisOptions } from 'ioredis';
import { checkInteger, show } from './options';
import { readUrl } from './url';

/** By shape, since the application's ioredis may be another copy than ours. */
export function isIoredis(value: unknown): value is Redis | Cluster {
  const client = value as Partial<Redis> | undefined;
  return typeof client?.duplicate === 'function' && typeof client.isCluster === 'boolean';
}

/** The application's client, or else one that never connects: the library only copies its settings. */
export function toClient(option: string, value: unknown): Redis | Cluster {
  if (isIoredis(value)) return value;
  const isUrl = typeof value === 'string' || value instanceof URL;
  return new Redis({
    ...(isUrl ? readUrl(option, String(value)) : checkOptions(option, value)),
    lazyConnect: true,
  });
}

/** ioredis ignores what it does not know, and would take the locks to database 0 on localhost. */
function checkOptions(option: string, value: unknown): RedisOptions {
  const refuse = (got: string): never => {
    throw new TypeError(
      `${option} must be an ioredis Redis or Cluster, its options such as { host, port }, or a redis:// URL; got ${got}.`,
    );
  };
  const options = Object(value) as RedisOptions;
  if ('isOpen' in options) refuse('a node-redis client. Pass its URL instead');
  const foreign = ['url', 'socket', 'database'].find((key) => key in options);
  if (foreign) refuse(`an object with "${foreign}", which is no option of ioredis`);
  if (!(options.host || options.port || options.path || options.sentinels || options.Connector))
    refuse(show(value));
  if (/[/@]/.test(options.host ?? '')) refuse('a URL in the place of the host');
  checkInteger('db', Number(options.db ?? 0), 0);
  return options;
}

export function toQuorum(servers: unknown): (Redis | Cluster)[] {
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
