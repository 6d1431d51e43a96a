import type { EventEmitter } from 'eventemitter3';
import type { LockEvents } from '../events';
import type { NamedLockState } from '../state';
import type { CountDownLatch } from './latch';
import type { Body, Lock, LockHandle, ReadWriteLock, Semaphore } from './lock';
import type { CloseOptions, OnceOptions, ResumeOptions } from './options';

/** What `once` gives. */
export type OnceResult<T> = { ran: true; value: T } | { ran: false };

/** A client: makes locks, and emits their events. One for each process and store is enough. */
export interface Locks extends EventEmitter<LockEvents> {
  /** A reentrant lock that serves its callers strictly in the order in which they reached the store. */
  getFairLock(name: string): Lock;
  /**
   * The same lock, faster under contention: a process whose turn has come first serves its own callers
   * that were already waiting, for at most 16 turns or 50 ms.
   */
  getLock(name: string): Lock;
  /** A lock for many readers or one writer, served in order of arrival. */
  getReadWriteLock(name: string): ReadWriteLock;
  /** A fair semaphore whose permits are leased, so that a crash returns them. Each caller is admitted by the `permits` that it states. */
  getSemaphore(name: string, permits: number): Semaphore;
  /** One lock over several: it takes all of them or none, in an order that cannot deadlock. */
  getMultiLock(locks: readonly (string | Lock)[]): Lock;
  /** A count that callers can wait for to reach zero. Not on a quorum. */
  getCountDownLatch(name: string): CountDownLatch;
  /**
   * Of all who call this with one name, one runs `fn`; the others return at once. After a success the name
   * stays taken until `keepMs` after the start. A throw frees it at once, a crash after one lease.
   */
  once<T>(name: string, fn: Body<T>, options: OnceOptions): Promise<OnceResult<T>>;
  /** Listens for one event. */
  once<E extends keyof LockEvents>(event: E, listener: EventEmitter.EventListener<LockEvents, E>): this;
  /** Runs `fn` as one owner, as a thread is one in Redisson: `lock()` and `unlock()` work inside it. */
  runAsOwner<T>(fn: () => T | PromiseLike<T>): Promise<T>;
  /**
   * Every lock that is taken inside `fn` stays held until `fn` has settled. Put it around a database transaction,
   * so that no lock goes before the commit. If one is lost, `signal` aborts and the call rejects.
   */
  holdUntilEnd<T>(fn: (held: { signal: AbortSignal }) => T | PromiseLike<T>): Promise<T>;
  /** Takes over the hold that `export` gave `text` for. Rejects with a `LockLostError` if it is gone or was resumed. */
  resume(text: string, options?: ResumeOptions): Promise<LockHandle>;
  /** Runs `fn` owning nothing, so that its calls wait for the lock like anybody's. */
  detach<T>(fn: () => T): T;
  /** Streams the locks that are held now, and the latches that are counting, whose names match a Redis glob, such as `goods:*`. */
  list(pattern?: string): AsyncGenerator<NamedLockState, void>;
  /**
   * Rejects all waiters and lets the holders finish. One that is still running after `drainMs` has its signal
   * aborted, and its lock is given up. Then the library's connections close; the client you passed stays open.
   */
  close(options?: CloseOptions): Promise<void>;
}
