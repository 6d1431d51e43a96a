export { createLocks, createMemoryLocks } from './create';
export type { Locks } from './client';
export {
  LockClosedError,
  LockError,
  LockLostError,
  LockNotHeldError,
  LockTimeoutError,
  LockUnavailableError,
  LockUsageError,
  type LossReason,
} from './errors';
export {
  LockWarning,
  type AcquiredEvent,
  type HoldMessage,
  type LockEvent,
  type LockEvents,
  type LostEvent,
  type ReleasedEvent,
  type WaitMessage,
  type WarningCode,
} from './events';
export { describeDeadlock, findDeadlocks, type Deadlock, type DeadlockStep } from './locks/deadlocks';
export type { Body, Hold, LockHandle } from './locks/hold';
export type { Lock, ReadWriteLock, Semaphore, TryResult } from './locks/lock';
export type { OnceResult } from './locks/once';
export { synchronized, type SynchronizedDecorator } from './locks/synchronized';
export type { ModeKind } from './modes';
export type {
  CloseOptions,
  ForceOptions,
  LockOptions,
  LocksOptions,
  MemoryLocksOptions,
  OnceOptions,
  RedisLocksOptions,
  SemaphoreOptions,
} from './options';
export type { Holder, HoldReference, LockState, NamedLockState, Party, Waiter } from './state';
