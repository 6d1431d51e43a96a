import { LockUsageError } from './errors';
import type { ModeKind, Party } from './state';

/** One rule admits every kind: the weights of the holders may add up to the capacity of the newcomer. */
export interface Mode {
  readonly kind: ModeKind;
  readonly weight: number;
  readonly capacity: number;
}

const UNLIMITED = 2 ** 31;

export const EXCLUSIVE: Mode = { kind: 'exclusive', weight: UNLIMITED, capacity: UNLIMITED };
export const SHARED: Mode = { kind: 'shared', weight: 1, capacity: UNLIMITED };

export function permitsOf(weight: number, capacity: number): Mode {
  return { kind: 'permits', weight, capacity };
}

/** Whether two modes may be used on one name. A plain lock is the write side of a read/write lock. */
export function areCompatible(a: Mode, b: Mode): boolean {
  return (a.kind === 'permits') === (b.kind === 'permits');
}

function describeKind(mode: Mode): string {
  return mode.kind === 'permits' ? 'a semaphore' : 'a lock';
}

export function kindConflict(name: string, inUseAs: Mode, wanted: Mode): LockUsageError {
  return new LockUsageError(
    name,
    `is in use as ${describeKind(inUseAs)}, so it cannot be taken as ${describeKind(wanted)}. ` +
      'Give each its own name, or use the same kind everywhere.',
  );
}

export function describeMode({ kind, weight, capacity }: Mode): Pick<Party, 'mode' | 'permits' | 'capacity'> {
  return kind === 'permits' ? { mode: kind, permits: weight, capacity } : { mode: kind };
}
