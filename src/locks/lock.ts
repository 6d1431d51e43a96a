import { LockUsageError } from '../errors';
import { Patience } from '../leasing/patience';
import { permitsOf } from '../modes';
import {
  checkBody,
  checkInteger,
  checkKeys,
  checkNoMore,
  readLockOptions,
  type ForceOptions,
  type LockOptions,
  type SemaphoreOptions,
} from '../options';
import { currentContext, standingOf } from '../ownership/context';
import type { Caller } from '../ownership/section';
import type { LockState } from '../state';
import type { Status } from '../stores/store';
import { enter, Refusal, sectionsOf, type Call, type Entered, type Member, type Runtime } from './entry';
import { forceToken } from './force';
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
    const extra: unknown = arguments[2];
    const entering = (): Promise<Entered> => {
      checkBody('withLock', body);
      checkNoMore('withLock', extra);
      return this.#enter('callback', body, options, Infinity);
    };
    return runBody(this.runtime, entering, body);
  }

  /** Like `withLock`, but waits only if `waitMs` is given, and reports a busy lock in its result. */
  async tryWithLock<T>(body: Body<T>, options?: Options): Promise<TryResult<T>> {
    checkBody('tryWithLock', body);
    checkNoMore('tryWithLock', arguments[2]);
    const entered = await this.#enter('callback', body, options, 0);
    if (entered instanceof Refusal) return { acquired: false };
    return { acquired: true, value: await runBody(this.runtime, () => entered, body) };
  }

  /** Takes the lock and gives a handle to release it with, for a hold that does not fit a callback. */
  async acquire(options?: Options): Promise<LockHandle> {
    checkNoMore('acquire', arguments[1]);
    return new Handle(this.runtime, sectionsOf(await this.#enter('handle', 'acquire()', options, Infinity)));
  }

  /** Like `acquire`, but waits only if `waitMs` is given, and gives `null` for a busy lock. */
  async tryAcquire(options?: Options): Promise<LockHandle | null> {
    checkNoMore('tryAcquire', arguments[1]);
    const entered = await this.#enter('handle', 'tryAcquire()', options, 0);
    return entered instanceof Refusal ? null : new Handle(this.runtime, sectionsOf(entered));
  }

  /** Takes the lock until `unlock()`. Works only inside `runAsOwner`. */
  async lock(options?: Options): Promise<void> {
    checkNoMore('lock', arguments[1]);
    const refusal = await this.#lock(options, Infinity);
    if (refusal) throw refusal.toError();
  }

  /** Like `lock`, but waits only if `waitMs` is given, and gives false for a busy lock. */
  async tryLock(options?: Options): Promise<boolean> {
    checkNoMore('tryLock', arguments[1]);
    return !(await this.#lock(options, 0));
  }

  /** Undoes the latest `lock()` of this `runAsOwner`. Rejects with a `LockLostError` if the lock was lost. */
  async unlock(): Promise<void> {
    checkNoMore('unlock', arguments[0]);
    await unlockInScope(this.runtime, this.members);
  }

  /** Whether the calling code holds the lock. */
  isHeldByCurrentOwner(): boolean {
    checkNoMore('isHeldByCurrentOwner', arguments[0]);
    return this.getHoldCount() > 0;
  }

  /** How many times the calling code's owner has entered the lock; 0 if it does not hold it. */
  getHoldCount(): number {
    checkNoMore('getHoldCount', arguments[0]);
    const context = currentContext();
    const counts = this.members.map(({ name, mode }) => {
      const owner = standingOf(context, this.runtime.leasing, name).section?.owner;
      return owner?.reentrant && owner.isValid ? owner.counts[mode.kind] : 0;
    });
    return Math.min(...counts);
  }

  /** Whether anybody holds the lock; for a multi-lock, any of its members. */
  async isLocked(): Promise<boolean> {
    checkNoMore('isLocked', arguments[0]);
    return (await this.statuses()).some(Boolean);
  }

  /** Time until the lock is free if nobody renews or releases it; 0 if it is free. */
  async remainingLeaseMs(): Promise<number> {
    checkNoMore('remainingLeaseMs', arguments[0]);
    return Math.max(...(await this.statuses()).map((status) => status?.leaseLeftMs ?? 0));
  }

  /** Evicts the holders, or the one with `token`, and lets the next waiter in. Gives false if there were none. */
  async forceUnlock(options: ForceOptions = {}): Promise<boolean> {
    checkKeys(options, ['token']);
    checkNoMore('forceUnlock', arguments[1]);
    // An undefined token is a mistake, and must not turn into "whoever holds it".
    if ('token' in options) {
      const token = checkInteger('token', options.token, 1, Number.MAX_SAFE_INTEGER - 1);
      if (this.members.length === 1) return forceToken(this.runtime.leasing, this.members[0]!, token);
      throw new LockUsageError(this.name, 'has a token for each member. Force them one by one.');
    }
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
    checkNoMore('inspect', arguments[0]);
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
    const [members, call] = this.#read('scope', 'lock()', options, defaultWaitMs);
    return lockInScope(this.runtime, members, call, () => enterAll(this.runtime, members, call));
  }

  #enter(
    style: Call['style'],
    caller: Caller,
    options: Options | undefined,
    defaultWaitMs: number,
  ): Promise<Entered> {
    return enterAll(this.runtime, ...this.#read(style, caller, options, defaultWaitMs));
  }

  #read(
    style: Call['style'],
    caller: Caller,
    options: Options | undefined,
    defaultWaitMs: number,
  ): [readonly Member[], Call] {
    const first = this.members[0]!;
    const { capacity } = first.mode;
    const {
      waitMs = defaultWaitMs,
      signal,
      leaseMs,
      permits,
      reentrant = true,
    } = options === undefined
      ? {}
      : readLockOptions(options, this instanceof Semaphore ? capacity : undefined);
    const members = permits ? [{ ...first, mode: permitsOf(permits, capacity) }] : this.members;
    const patience = new Patience(waitMs, signal);
    return [members, { style, caller, context: currentContext(), reentrant, patience, leaseMs }];
  }
}

function enterAll(runtime: Runtime, members: readonly Member[], call: Call): Promise<Entered> {
  return members.length === 1 ? enter(runtime, members[0]!, call) : gather(runtime, members, call);
}

/** A lock that admits holders while their permits fit its capacity. Its calls also take `permits`. */
export class Semaphore extends Lock<SemaphoreOptions> {
  /** How many permits nobody holds. */
  async availablePermits(): Promise<number> {
    checkNoMore('availablePermits', arguments[0]);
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
