import type { Lock } from '../api/lock';
import { LockUsageError } from '../errors';
import { areCompatible, EXCLUSIVE, kindConflict, type Mode } from '../modes';
import { checkName, show } from '../options';
import type { Member, Runtime } from './call';
import { NamedLock } from './lock';

const MAX_MEMBERS = 1000;

export function exclusiveMember(name: unknown, relays = false): Member {
  return { name: checkName(name), mode: EXCLUSIVE, relays };
}

const roomBeside = ({ capacity, weight }: Mode): number => capacity - weight;

/** The members of a multi-lock: sorted, and each name once, in the strongest mode that was asked for. */
export function joinMembers(runtime: Runtime, locks: readonly (string | Lock)[]): Member[] {
  if (!Array.isArray(locks))
    throw new TypeError(`A multi-lock needs an array of names or locks; got ${show(locks)}.`);
  const members = new Map<string, Member>();
  for (const lock of locks as (string | Lock)[]) {
    // By shape, since it may come from another copy of this package.
    if (typeof (lock as Lock)?.withLock === 'function' && (lock as NamedLock).runtime !== runtime) {
      throw new LockUsageError(
        (lock as Lock).name,
        'belongs to another client. Make all members of a multi-lock with one.',
      );
    }
    for (const member of lock instanceof NamedLock ? lock.members : [exclusiveMember(lock)]) {
      const same = members.get(member.name);
      if (same && !areCompatible(same.mode, member.mode))
        throw kindConflict(member.name, same.mode, member.mode);
      if (!same || roomBeside(member.mode) < roomBeside(same.mode)) members.set(member.name, member);
    }
  }
  if (members.size < 1 || members.size > MAX_MEMBERS) {
    throw new RangeError(`A multi-lock must have 1 to ${MAX_MEMBERS} members; got ${members.size}.`);
  }
  return [...members.values()].sort((a, b) => (a.name < b.name ? -1 : 1));
}
