import type { Body, Lock, LockHandle, Semaphore, TryResult } from '../api/lock';
import type { ForceOptions, SemaphoreOptions } from '../api/options';
import { LockUsageError } from '../errors';
import { WaitBudget } from '../leasing/wait-budget';
import { permitsOf } from '../modes';
import { checkBody, checkInteger, checkKeys, checkNoMore, readLockOptions } from '../options';
import { currentContext, positionOf } from '../ownership/context';
import type { Caller } from '../ownership/section';
import { quote } from '../printable';
import type { LockState } from '../state';
import type { Status } from '../stores/store';
import { Refusal, sectionsOf, type Call, type Member, type Runtime } from './call';
import { forceToken } from './force';
import { enterAll } from './gather';
import { Handle, runBody } from './hold';
import { lockInScope, unlockInScope } from './scoped';

/** Every kind of lock: one or more names, each in a mode. */
export class NamedLock implements Lock {
  readonly name: string;

  /** @param members Sorted by name. */
  constructor(
    readonly runtime: Runtime,
    readonly members: readonly Member[],
  ) {
    this.name = members.length === 1 ? members[0]!.name : members.map(({ name }) => name).join();
  }

  withLock<T>(body: Body<T>, options?: SemaphoreOptions): Promise<T> {
    // Not async: on the commonest path, each promise counts.
    try {
      checkBody('withLock', body);
      checkNoMore('withLock', arguments[2]);
      return runBody(this.runtime, enterAll(this.runtime, this.#call('callback', body, options)), body);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  async tryWithLock<T>(body: Body<T>, options?: SemaphoreOptions): Promise<TryResult<T>> {
    checkBody('tryWithLock', body);
    checkNoMore('tryWithLock', arguments[2]);
    const entered = await enterAll(this.runtime, this.#call('callback', body, options, 0));
    if (entered instanceof Refusal) return { acquired: false };
    return { acquired: true, value: await runBody(this.runtime, entered, body) };
  }

  async acquire(options?: SemaphoreOptions): Promise<LockHandle> {
    checkNoMore('acquire', arguments[1]);
    const entered = await enterAll(this.runtime, this.#call('handle', 'acquire()', options));
    return new Handle(this.runtime, sectionsOf(entered));
  }

  async tryAcquire(options?: SemaphoreOptions): Promise<LockHandle | null> {
    checkNoMore('tryAcquire', arguments[1]);
    const entered = await enterAll(this.runtime, this.#call('handle', 'tryAcquire()', options, 0));
    return entered instanceof Refusal ? null : new Handle(this.runtime, sectionsOf(entered));
  }

  async lock(options?: SemaphoreOptions): Promise<void> {
    checkNoMore('lock', arguments[1]);
    const refusal = await lockInScope(this.runtime, this.#call('scope', 'lock()', options));
    if (refusal) throw refusal.toError();
  }

  async tryLock(options?: SemaphoreOptions): Promise<boolean> {
    checkNoMore('tryLock', arguments[1]);
    return !(await lockInScope(this.runtime, this.#call('scope', 'tryLock()', options, 0)));
  }

  async unlock(): Promise<void> {
    checkNoMore('unlock', arguments[0]);
    await unlockInScope(this.runtime, this.members);
  }

  isHeldByCurrentOwner(): boolean {
    checkNoMore('isHeldByCurrentOwner', arguments[0]);
    return this.getHoldCount() > 0;
  }

  getHoldCount(): number {
    checkNoMore('getHoldCount', arguments[0]);
    const context = currentContext();
    const counts = this.members.map(({ name, mode }) => {
      const owner = positionOf(context, this.runtime.leases, name).section?.owner;
      return owner?.reentrant && owner.lease.isValid ? owner.counts[mode.kind] : 0;
    });
    return Math.min(...counts);
  }

  async isLocked(): Promise<boolean> {
    checkNoMore('isLocked', arguments[0]);
    return (await this.statuses()).some(Boolean);
  }

  async remainingLeaseMs(): Promise<number> {
    checkNoMore('remainingLeaseMs', arguments[0]);
    return Math.max(...(await this.statuses()).map((status) => status?.leaseLeftMs ?? 0));
  }

  async forceUnlock(options: ForceOptions = {}): Promise<boolean> {
    checkKeys(options, ['token']);
    checkNoMore('forceUnlock', arguments[1]);
    // An undefined token is a mistake, and must not turn into "whoever holds it".
    if ('token' in options) {
      const token = checkInteger('token', options.token, 1, Number.MAX_SAFE_INTEGER - 1);
      if (this.members.length === 1) return forceToken(this.runtime.leases, this.members[0]!, token);
      throw new LockUsageError(this.name, 'has a token for each member. Force them one by one.');
    }
    const statuses = await this.statuses();
    await Promise.all(
      this.members.map(async ({ name }, i) => {
        const status = statuses[i];
        if (status)
          await this.runtime.leases.query(name, (store) => store.forceRelease(name, status.horizon));
      }),
    );
    return statuses.some(Boolean);
  }

  async inspect(): Promise<LockState> {
    checkNoMore('inspect', arguments[0]);
    const { leases } = this.runtime;
    const states = await Promise.all(
      this.members.map(({ name }) => leases.query(name, (store) => store.inspect(name))),
    );
    const graceLeftMs = Math.max(...states.map((state) => state.graceLeftMs ?? 0));
    return {
      ...(graceLeftMs > 0 && { graceLeftMs }),
      holders: states.flatMap(({ holders }) => holders),
      waiters: states.flatMap(({ waiters }) => waiters),
    };
  }

  protected statuses(): Promise<(Status | undefined)[]> {
    return Promise.all(
      this.members.map(async ({ name, side }) => {
        const status = await this.runtime.leases.query(name, (store) => store.status(name));
        return side === undefined || side === status?.mode.kind ? status : undefined;
      }),
    );
  }

  /** @param waitMs The default. */
  #call(
    style: Call['style'],
    caller: Caller,
    options?: SemaphoreOptions,
    waitMs = this.runtime.defaults.waitMs,
  ): Call {
    const first = this.members[0]!;
    const { capacity } = first.mode;
    const read =
      options === undefined
        ? undefined
        : readLockOptions(options, this instanceof NamedSemaphore ? capacity : undefined);
    return {
      style,
      members: read?.permits ? [{ ...first, mode: permitsOf(read.permits, capacity) }] : this.members,
      caller: read?.label === undefined ? caller : quote(read.label),
      context: currentContext(),
      reentrant: read?.reentrant ?? true,
      budget: new WaitBudget(read?.waitMs ?? waitMs, read?.signal),
      leaseMs: read?.leaseMs,
      maxHoldMs: read?.maxHoldMs ?? this.runtime.defaults.maxHoldMs,
      label: read?.label,
      gathered: undefined,
    };
  }
}

export class NamedSemaphore extends NamedLock implements Semaphore {
  async availablePermits(): Promise<number> {
    checkNoMore('availablePermits', arguments[0]);
    const [status] = await this.statuses();
    return Math.max(0, this.members[0]!.mode.capacity - (status?.used ?? 0));
  }
}
