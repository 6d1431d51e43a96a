// What Redisson calls the keys and channels that go with a lock's hash. lua/redisson/ uses them.
import { RESERVED_PREFIX } from '../../../options';
import type { Keys } from '../keys';
import { slotOf } from '../slots';

/** Ends the ticket id of a read/write lock's writer, so that any script that grants or restores it can tell. */
export const WRITER_MARK = '-write';

function tagged(key: string): string {
  return key.includes('{') ? key : `{${key}}`;
}

/** In the order in which lua/redisson/lock.lua takes them. */
export function redissonKeys(
  keys: Keys,
  { name, verb }: { name: string; verb: string },
  slot: number,
): string[] {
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

export function lockChannel(key: string): string {
  return `redisson_lock__channel:${tagged(key)}`;
}

export function readWriteChannel(key: string): string {
  return `redisson_rwlock:${tagged(key)}`;
}

/** Where Java's fair lock wakes a place of ours in its queue. */
export function placeChannel(key: string, place: number): string {
  return `${lockChannel(key)}:baton:${place}`;
}

/** Only our clients subscribe to it, so a script can tell their number from Java's. */
export function companionOf(channel: string): string {
  return RESERVED_PREFIX + channel;
}
