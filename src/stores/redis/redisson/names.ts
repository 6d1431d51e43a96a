// What Redisson calls the keys and channels that go with a lock's hash. lua/redisson/ uses them.
import { RESERVED_PREFIX } from '../../../options';
import type { Keys } from '../protocol/keys';
import type { Operation } from '../protocol/operation';
import { slotOf } from '../protocol/slots';

function tagged(key: string): string {
  return key.includes('{') ? key : `{${key}}`;
}

/** In the order in which lua/redisson/lock.lua takes them. */
export function redissonKeys(keys: Keys, { name, verb }: Operation, slot: number): string[] {
  // A latch has none of these, and its user needs no right to them.
  if (verb === 'latch') return Array<string>(4).fill(keys.lock(name));
  const tag = tagged(keys.lock(name));
  const names = [
    `redisson_lock_queue:${tag}`,
    `redisson_lock_timeout:${tag}`,
    `redisson_lock_token:${tag}`,
    `${tag}:baton:rwlock_timeout:1`,
  ];
  // Braces that make no hash tag scatter them. Java cannot use such a name, but Node clients still can.
  return names.map((key) => (!keys.cluster || slotOf(key) === slot ? key : keys.helperPrefix(slot) + key));
}

/** How many of a lock's channels come before those of its places. */
export const RELEASE_CHANNELS = 4;

/**
 * Where Java's plain and read/write locks announce a release, each with a companion: only our clients subscribe to
 * that, so a script can tell their number from Java's. Then where Java's fair lock wakes each place of ours.
 */
export function channelsOf(key: string, places: number): string[] {
  const [plain, readWrite] = [`redisson_lock__channel:${tagged(key)}`, `redisson_rwlock:${tagged(key)}`];
  const ofPlaces = Array.from({ length: places }, (_, index) => `${plain}:baton:${index + 1}`);
  return [plain, RESERVED_PREFIX + plain, readWrite, RESERVED_PREFIX + readWrite, ...ofPlaces];
}
