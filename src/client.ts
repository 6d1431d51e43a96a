import type { EventEmitter } from 'eventemitter3';
import { LockEmitter } from './emitter';
import { LockUsageError } from './errors';
import type { LockEvents } from './events';
import { Leasing, type LeasingOptions } from './leasing/leasing';
import { DeadlockWatch } from './locks/deadlock-watch';
import type { Member, Runtime } from './locks/entry';
import { HandleWatch } from './locks/handle-watch';
import type { Body } from './locks/hold';
import { listLocks } from './locks/list';
import { Lock, Semaphore, type ReadWriteLock } from './locks/lock';
import { exclusiveMember, joinMembers } from './locks/members';
import { runOnce, type OnceResult } from './locks/once';
import { runAsOwner } from './locks/scoped';
import { Unawaited } from './locks/unawaited';
import { EXCLUSIVE, permitsOf, SHARED, type Mode } from './modes';
import {
  checkBody,
  checkFunction,
  checkInteger,
  checkKeys,
  checkName,
  checkNoMore,
  checkText,
  type CloseOptions,
  type OnceOptions,
} from './options';
import { runDetached } from './ownership/context';
import type { NamedLockState } from './state';
import type { Store, StoreClient } from './stores/store';

const DEFAULT_DRAIN_MS = 5000;
// Node's `events.once` also listens for 'error'.
const EVENT_NAMES = ['waiting', 'acquired', 'released', 'lost', 'warning', 'error'];

/** A client: makes locks, and emits their events. One for each process and store is enough. */
export class Locks extends LockEmitter {
  readonly #runtime: Runtime;
  #closing: Promise<void> | undefined;

  /** @internal */
  constructor(openStore: (client: StoreClient) => Store, options: Omit<LeasingOptions, 'warn'>) {
    super();
    const leasing = new Leasing(openStore, { ...options, warn: this.warn });
    this.#runtime = {
      leasing,
      events: this,
      handles: new HandleWatch(this.warn),
      deadlocks: new DeadlockWatch(leasing),
      unawaited: new Unawaited(this.warn),
    };
  }

  /** A reentrant lock that serves its callers strictly in the order in which they reached the store. */
  getFairLock(name: string): Lock {
    const member = exclusiveMember(name);
    checkNoMore('getFairLock', arguments[1]);
    this.#requireOrder(name, 'cannot be fair on a quorum, whose servers share no queue. Use getLock.');
    return new Lock(this.#runtime, [member]);
  }

  /**
   * The same lock, faster under contention: a process whose turn has come first serves its own callers
   * that were already waiting, for at most 16 turns or 50 ms.
   */
  getLock(name: string): Lock {
    const member = exclusiveMember(name, true);
    checkNoMore('getLock', arguments[1]);
    return new Lock(this.#runtime, [member]);
  }

  /** A lock for many readers or one writer, served in order of arrival. */
  getReadWriteLock(name: string): ReadWriteLock {
    const side = (mode: Mode): Lock =>
      new Lock(this.#runtime, [{ name, mode, relays: false, side: mode.kind }]);
    checkName(name);
    checkNoMore('getReadWriteLock', arguments[1]);
    return { readLock: side(SHARED), writeLock: side(EXCLUSIVE) };
  }

  /** A fair semaphore whose permits are leased, so that a crash returns them. All users must agree on `permits`. */
  getSemaphore(name: string, permits: number): Semaphore {
    checkNoMore('getSemaphore', arguments[2]);
    const member: Member = {
      name: checkName(name),
      mode: permitsOf(1, checkInteger('permits', permits, 1)),
      relays: false,
    };
    this.#requireOrder(
      name,
      'cannot be a semaphore on a quorum: majorities cannot count permits. Use one Redis.',
    );
    return new Semaphore(this.#runtime, [member]);
  }

  /** One lock over several: it takes all of them or none, in an order that cannot deadlock. */
  getMultiLock(locks: readonly (string | Lock)[]): Lock {
    checkNoMore('getMultiLock', arguments[1]);
    return new Lock(this.#runtime, joinMembers(this.#runtime, locks));
  }

  /**
   * Of all who call this with one name, one runs `fn`; the others return at once. After a success the name
   * stays taken until `keepMs` after the start. A throw frees it at once, a crash after one lease.
   */
  override once<T>(name: string, fn: Body<T>, options: OnceOptions): Promise<OnceResult<T>>;
  /** Listens for one event. */
  override once<E extends keyof LockEvents>(
    event: E,
    listener: EventEmitter.EventListener<LockEvents, E>,
  ): this;
  override once(name: string, fn: Body<unknown>, options?: OnceOptions): this | Promise<OnceResult<unknown>> {
    // The emitter's method has the same name, and `events.once(locks, 'lost')` calls it.
    const isListener = options === undefined && EVENT_NAMES.includes(name);
    return isListener
      ? super.once(name as 'warning', fn as () => void)
      : this.#runOnce(name, fn, options, arguments[3]);
  }

  /** Runs `fn` as one owner, as a thread is one in Redisson: `lock()` and `unlock()` work inside it. */
  async runAsOwner<T>(fn: () => T | PromiseLike<T>): Promise<T> {
    checkNoMore('runAsOwner', arguments[1]);
    checkBody('runAsOwner', fn);
    return await runAsOwner(fn);
  }

  /** Runs `fn` owning nothing, so that its calls wait for the lock like anybody's. */
  detach<T>(fn: () => T): T {
    checkNoMore('detach', arguments[1]);
    checkFunction('detach', fn);
    return runDetached(fn);
  }

  /** Streams the locks that are held now and whose names match a Redis glob, such as `goods:*`. */
  list(pattern = '*'): AsyncGenerator<NamedLockState, void> {
    checkNoMore('list', arguments[1]);
    return listLocks(this.#runtime.leasing, checkText('A pattern', pattern));
  }

  /**
   * Rejects all waiters and lets the holders finish. One that is still running after `drainMs` has its signal
   * aborted, and its lock is given up. Then the library's connections close; the client you passed stays open.
   */
  async close(options: CloseOptions = {}): Promise<void> {
    checkNoMore('close', arguments[1]);
    checkKeys(options, ['drainMs']);
    const drainMs = checkInteger('drainMs', options.drainMs ?? DEFAULT_DRAIN_MS, 0);
    await (this.#closing ??= this.#runtime.leasing.close(drainMs));
  }

  async #runOnce<T>(
    name: string,
    fn: Body<T>,
    options: OnceOptions | undefined,
    extra: unknown,
  ): Promise<OnceResult<T>> {
    const member = exclusiveMember(name);
    checkBody('once', fn);
    checkNoMore('once', extra);
    checkKeys(options ?? {}, ['keepMs']);
    const keepMs = checkInteger('keepMs', options?.keepMs, 0);
    return runOnce(this.#runtime, member, fn, keepMs);
  }

  #requireOrder(name: string, problem: string): void {
    if (!this.#runtime.leasing.store.ordered) throw new LockUsageError(name, problem);
  }
}
