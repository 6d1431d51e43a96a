import { Patience } from '../leasing/patience';
import { permitsOf } from '../modes';
import { checkFunction, checkLockOptions, type LockOptions, type SemaphoreOptions } from '../options';
import { currentContext, findSection } from '../ownership/context';
import type { LockState } from '../state';
import type { Status } from '../stores/store';
import { enter, Refusal, sectionsOf, type Call, type Entered, type Member, type Runtime } from './entry';
import { gather } from './gather';
import { Handle, runBody, type Body, type LockHandle } from './hold';
import { lockInScope, unlockInScope } from './scoped';

/** What `tryWithLock` gives. */
export type TryResult<T> = { acquired: true; value: T } | { acquired: false };

/** A description of a lock. It keeps no state, so it is cheap to make and safe to share. */
export class Lock<Options extends LockOptions = LockOptions> {
  /** For a multi-lock, the names of its members, joined by commas. */
  readonly name: string;
  /** @internal */
  readonly runtime: Runtime;
  /** @internal Sorted by name. */
  readonly members: readonly Member[];

  /** @internal */
  constructor(runtime: Runtime, members: readonly Member[]) {
    this.runtime = runtime;
    this.members = members;
    this.name = members.length === 1 ? members[0]!.name : members.map(({ name }) => name).join();
  }

  /**
   * Runs `body` under the lock and gives its result. Calls on the same lock from inside it re-enter.
   * Rejects with a `LockTimeoutError` when `waitMs` passes, and a `LockLostError` if the lock was lost meanwhile.
   */
  withLock<T>(body: Body<T>, options?: Options): Promise<T> {
    const entering = (): Promise<Entered> => {
      checkFunction('withLock', body);
      return this.#enter('callback', options, Infinity);
    };
    return runBody(this.runtime, entering, body);
  }

  /** Like `withLock`, but waits only if `waitMs` is given, and reports a busy lock in its result. */
  async tryWithLock<T>(body: Body<T>, options?: Options): Promise<TryResult<T>> {
    checkFunction('tryWithLock', body);
    const entered = await this.#enter('callback', options, 0);
    if (entered instanceof Refusal) return { acquired: false };
    return { acquired: true, value: await runBody(this.runtime, () => entered, body) };
  }

  /** Takes the lock and gives a handle to release it with, for a hold that does not fit a callback. */
  async acquire(options?: Options): Promise<LockHandle> {
    return new Handle(this.runtime, sectionsOf(await this.#enter('handle', options, Infinity)));
  }

  /** Like `acquire`, but waits only if `waitMs` is given, and gives `null` for a busy lock. */
  async tryAcquire(options?: Options): Promise<LockHandle | null> {
    const entered = await this.#enter('handle', options, 0);
    return entered instanceof Refusal ? null : new Handle(this.runtime, sectionsOf(entered));
  }

  /** Takes the lock until `unlock()`. Works only inside `runAsOwner`. */
  async lock(options?: Options): Promise<void> {
    const refusal = await this.#lock(options, Infinity);
    if (refusal) throw refusal.toError();
  }

  /** Like `lock`, but waits only if `waitMs` is given, and gives false for a busy lock. */
  async tryLock(options?: Options): Promise<boolean> {
    return !(await this.#lock(options, 0));
  }

  /** Undoes the latest `lock()` of this `runAsOwner`. Rejects with a `LockLostError` if the lock was lost. */
  unlock(): Promise<void> {
    return unlockInScope(this.runtime, this.members);
  }

  /** Whether the calling code holds the lock. */
  isHeldByCurrentOwner(): boolean {
    return this.getHoldCount() > 0;
  }

  /** How many times the calling code's owner has entered the lock; 0 if it does not hold it. */
  getHoldCount(): number {
    const context = currentContext();
    const counts = this.members.map(({ name, mode }) => {
      const owner = findSection(context, this.runtime.leasing, name)?.owner;
      return owner?.isValid ? owner.counts[mode.kind] : 0;
    });
    return Math.min(...counts);
  }

  /** Whether anybody holds the lock; for a multi-lock, any of its members. */
  async isLocked(): Promise<boolean> {
    return (await this.statuses()).some(Boolean);
  }

  /** Time until the lock is free if nobody renews or releases it; 0 if it is free. */
  async remainingLeaseMs(): Promise<number> {
    return Math.max(...(await this.statuses()).map((status) => status?.leaseLeftMs ?? 0));
  }

  /** Evicts the holders, whose signals abort, and lets the next waiter in. Gives false if there were none. */
  async forceUnlock(): Promise<boolean> {
    const statuses = await this.statuses();
    await Promise.all(
      this.members.map(async ({ name }, i) => {
        const status = statuses[i];
        if (status)
          await this.runtime.leasing.query(name, (store) => store.forceRelease(name, status.horizon));
      }),
    );
    return statuses.some(Boolean);
  }

  /** Who holds the lock and who waits for it. Writes nothing. */
  async inspect(): Promise<LockState> {
    const { leasing } = this.runtime;
    const states = await Promise.all(
      this.members.map(({ name }) => leasing.query(name, (store) => store.inspect(name))),
    );
    return {
      holders: states.flatMap(({ holders }) => holders),
      waiters: states.flatMap(({ waiters }) => waiters),
    };
  }

  /** @internal */
  protected statuses(): Promise<(Status | undefined)[]> {
    return Promise.all(
      this.members.map(async ({ name, side }) => {
        const status = await this.runtime.leasing.query(name, (store) => store.status(name));
        return side === undefined || side === status?.mode.kind ? status : undefined;
      }),
    );
  }

  #lock(options: Options | undefined, defaultWaitMs: number): Promise<Refusal | undefined> {
    return lockInScope(this.runtime, this.members, () => this.#enter('scope', options, defaultWaitMs));
  }

  #enter(
    style: Call['style'],
    options: SemaphoreOptions | undefined,
    defaultWaitMs: number,
  ): Promise<Entered> {
    const { runtime, members } = this;
    let member = members[0]!;
    if (options !== undefined) {
      checkLockOptions(options, this instanceof Semaphore ? member.mode.capacity : undefined);
      if (options.permits) member = { ...member, mode: permitsOf(options.permits, member.mode.capacity) };
    }
    const patience = new Patience(options?.waitMs ?? defaultWaitMs, options?.signal);
    const call: Call = { style, context: currentContext(), patience, leaseMs: options?.leaseMs };
    return members.length === 1 ? enter(runtime, member, call) : gather(runtime, members, call);
  }
}

/** A lock that admits holders while their permits fit its capacity. Its calls also take `permits`. */
export class Semaphore extends Lock<SemaphoreOptions> {
  /** How many permits nobody holds. */
  async availablePermits(): Promise<number> {
    const [status] = await this.statuses();
    return Math.max(0, this.members[0]!.mode.capacity - (status?.used ?? 0));
  }
}

/** Two locks on one name, served in one queue. */
export interface ReadWriteLock {
  /** Shared with other readers. */
  readonly readLock: Lock;
  /** Exclusive. Its holder may also read, and may downgrade by releasing it before its read lock. */
  readonly writeLock: Lock;
}
