import type { LatchStore } from '../../latches';
import { HEARTBEAT_MS } from '../../store';
import type { Operations } from '../protocol/operations';
import { SCRIPTS } from '../protocol/scripts';
import type { Settings } from '../settings';
import type { Topology } from '../topology/topology';
import { RedissonLatches } from './latches';
import { channelsOf, redissonKeys } from './names';
import { Race } from './race';
import { Subscriptions } from './subscriptions';

/** All that differs for a client that shares its locks with Java's Redisson. lua/redisson/ is the other half. */
export class RedissonDialect {
  /** Runs every operation, and takes further keys for each. */
  readonly script = SCRIPTS.redisson;
  readonly keysOf = redissonKeys;
  /** In the ticket's id, so that any script that grants or restores a writer's hold can tell. */
  readonly writerMark = '-write';
  readonly latches: RedissonLatches;
  readonly subscriptions: Subscriptions;

  constructor(
    private readonly host: Settings & { topology: Topology; operations: Operations },
    latches: LatchStore,
  ) {
    this.subscriptions = new Subscriptions(host);
    this.latches = new RedissonLatches(host, latches, this.subscriptions);
  }

  /**
   * Hears Java release a lock. Call with every answer to a waiter, so at least once per heartbeat.
   * @param places The highest number of our places in the queue of Java's fair lock, if the answer has said.
   */
  watch(name: string, places = 0): void {
    const channels = channelsOf(this.host.keys.lock(name), places);
    const known = this.subscriptions.topics.get(channels[0]!) as Race | undefined;
    // A mere try is told of the places too.
    if (places > 0 && !known) return;
    const race = known ?? new Race([], this.host.operations);
    const hasMore = !race.names.has(name) || channels.length > race.channels.length;
    race.names.add(name);
    race.channels.push(...channels.slice(race.channels.length));
    const isDue = performance.now() - race.wantedAt > HEARTBEAT_MS / 2;
    if (hasMore || isDue) void this.subscriptions.subscribe(name, race, hasMore);
  }
}
