export { createLocks, createMemoryLocks } from './create';
export type { Locks, OnceResult } from './api/client';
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
export { describeDeadlock, findDeadlocks, type Deadlock, type DeadlockStep } from './observe/deadlocks';
export type { Body, Hold, Lock, LockHandle, ReadWriteLock, Semaphore, TryResult } from './api/lock';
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
} from './api/options';
export type { Holder, HoldReference, LockState, NamedLockState, Party, Waiter } from './state';
