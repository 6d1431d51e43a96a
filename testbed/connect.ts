// Makes ioredis clients from a deployment's description, in any process.
//
//   const clients = connect(description, { keyPrefix: 'app:' });   // ioredis options, for each server
//   const locks = createLocks({ ...clients.options, watchdogMs: 2000 });   // { redis } or { quorum }
//   await clients.redis.get('stock');   // in a quorum, the first server; clients.all has every one
//   clients.close();
//
// A third argument holds options for the Cluster client itself.
import { Cluster, Redis, type ClusterOptions, type RedisOptions } from 'ioredis';
import { stopWithTestFile } from './cleanup';
import type { Description } from './deployment';

type Client = Redis | Cluster;
/** The types of ioredis do not let this one be passed on. */
type Options = Omit<RedisOptions, 'replyMapping'>;

export interface Clients {
  redis: Client;
  all: Client[];
  options: { redis: Client } | { quorum: Redis[] };
  close: () => void;
}

function clientsFor(
  { topology, nodes, natMap, name, credentials }: Description,
  given: Options,
  clusterOptions: ClusterOptions,
): Client[] {
  // ioredis otherwise keeps a timer for two seconds after disconnecting from a server that is down.
  const options = { disconnectTimeout: 0, ...given };
  const addresses = nodes.map(({ host, port }) => ({ host, port }));
  if (topology === 'sentinel')
    return [new Redis({ sentinels: addresses, name, natMap, ...credentials, ...options })];
  if (topology === 'cluster') {
    const redisOptions = { password: nodes[0]!.password, ...options };
    return [new Cluster(addresses, { natMap, redisOptions, ...clusterOptions })];
  }
  return nodes.map((node) => new Redis({ ...node, ...options }));
}

export function connect(
  description: Description,
  redisOptions: Options = {},
  clusterOptions: ClusterOptions = {},
): Clients {
  const all = clientsFor(description, redisOptions, clusterOptions);
  // Faults are expected here. A command that fails still rejects.
  for (const client of all) client.on('error', () => {});
  const close = (): void => {
    for (const client of all) client.disconnect();
    forget();
  };
  const forget = stopWithTestFile(close);
  const redis = all[0]!;
  return {
    redis,
    all,
    options: description.topology === 'quorum' ? { quorum: all as Redis[] } : { redis },
    close,
  };
}
