export type * from './api/client';
export type * from './api/lock';
export type * from './api/options';
export { createLocks, createMemoryLocks } from './create';
export * from './errors';
export * from './events';
export { synchronized, type SynchronizedDecorator } from './locks/synchronized';
export { describeDeadlock, findDeadlocks, type Deadlock, type DeadlockStep } from './observe/deadlocks';
export type * from './state';
