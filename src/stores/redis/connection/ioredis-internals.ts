// All that we read of the private parts of ioredis: what the application's client knows and has no public way to say.
import type { Cluster, Redis, RedisOptions, SentinelAddress } from 'ioredis';

/** A database chosen with `select()` is not among the options, and ioredis sets it aside while it reconnects. */
export function databaseOf(redis: Redis & { prevCondition?: Redis['condition'] }): number {
  return (redis.prevCondition ?? redis.condition)?.select ?? redis.options.db ?? 0;
}

/** The Sentinels that a client was given or has since been told of. */
export function sentinelsOf(redis: Redis | undefined): Partial<SentinelAddress>[] {
  const client = redis as { connector?: { sentinelIterator?: { sentinels: SentinelAddress[] } } } | undefined;
  return client?.connector?.sentinelIterator?.sentinels ?? [];
}

/** A Cluster's seeds as options, by way of its `dnsLookup` or SRV records. */
export function seedsOf(cluster: Cluster): Promise<RedisOptions[]> {
  return cluster['resolveStartupNodeHostnames']();
}
