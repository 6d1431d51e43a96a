/** How a lock is held: by one owner, by any number of readers, or by some permits of a semaphore. */
export type ModeKind = 'exclusive' | 'shared' | 'permits';

/** One rule admits every kind: the weights of the holders may add up to the capacity. */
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
  return a.capacity === b.capacity;
}

export function describeKind(mode: Mode): string {
  return mode.kind === 'permits' ? `a semaphore of ${mode.capacity} permits` : 'a lock';
}
