import type { Redis, SentinelAddress } from 'ioredis';
import { Connection } from './connection';

async function askForReplicas(
  redis: Redis,
  { host, port }: Partial<SentinelAddress>,
  stallMs: number,
): Promise<number> {
  const {
    name = '',
    sentinelUsername: username,
    sentinelPassword: password,
    sentinelTLS: tls,
  } = redis.options;
  const sentinel = {
    sentinels: undefined,
    host,
    port: port ?? 26379,
    db: 0,
    username,
    password,
    tls,
    protocol: 2,
  } as const;
  const connection = new Connection(
    (options) => redis.duplicate({ ...options, ...sentinel }),
    stallMs,
    () => {},
  );
  try {
    await connection.ready;
    const replicas = (await connection.answer(
      connection.redis.call('SENTINEL', 'SLAVES', name),
    )) as string[][];
    const live = replicas.filter((fields) => !/down|disconnected/.test(fields[fields.indexOf('flags') + 1]!));
    // Right after a failover none is connected yet, and the primary at hand may be the old one.
    return Math.max(live.length, Math.min(replicas.length, 1));
  } finally {
    connection.end();
  }
}

/**
 * How many live replicas the Sentinels know of. A primary that has just been replaced no longer counts its
 * successor, while a Sentinel that has not heard of the change still does.
 */
export function replicasKnownToSentinels(redis: Redis, stallMs: number): Promise<number> {
  const answers = redis.options.sentinels!.map((address) => askForReplicas(redis, address, stallMs));
  // An ACL may keep this from us. The primary's own count is then all there is.
  return Promise.any(answers).catch(() => 0);
}
