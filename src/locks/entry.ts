import { AsyncResource } from 'node:async_hooks';
import type { LockEmitter } from '../emitter';
import { LockTimeoutError, LockUsageError, type LockLostError } from '../errors';
import { holdChannel, waitChannel, type HoldMessage, type WaitMessage } from '../events';
import type { Lease } from '../leasing/lease';
import type { Leasing } from '../leasing/leasing';
import type { Patience } from '../leasing/patience';
import type { Applicant, Wait } from '../leasing/wait';
import type { Mode, ModeKind } from '../modes';
import { runDetached, sectionsIn, standingOf, type Context } from '../ownership/context';
import { Owner, type OwnerListener } from '../ownership/owner';
import type { HeldMark } from '../ownership/scope';
import { Section, type Caller } from '../ownership/section';
import type { Busy } from '../stores/store';
import type { DeadlockWatch } from './deadlock-watch';
import type { HandleWatch } from './handle-watch';
import type { Unawaited } from './unawaited';

/** What all locks of one client share. */
export interface Runtime {
  readonly leasing: Leasing;
  readonly events: LockEmitter;
  readonly handles: HandleWatch;
  readonly deadlocks: DeadlockWatch;
  readonly unawaited: Unawaited;
}

/** One name in one mode. A multi-lock has several members; every other lock has one. */
export interface Member {
  readonly name: string;
  readonly mode: Mode;
  /** Whether local callers may pass one lease along. */
  readonly relays: boolean;
  /** For one side of a read/write lock: the only holders that its queries are about. */
  readonly side?: ModeKind;
}

/** One call of a lock's method. */
export interface Call {
  readonly style: 'callback' | 'handle' | 'scope';
  readonly caller: Caller;
  readonly context: Context | undefined;
  readonly reentrant: boolean;
  readonly patience: Patience;
  readonly leaseMs: number | undefined;
  /** What a multi-lock has entered so far. */
  readonly gathered?: readonly Section[];
}

/** The lock stayed busy. The `try` forms need no error, so it is made on demand. */
export class Refusal {
  /** @param busy `undefined` if it was a turn within the caller's own hold that did not come. */
  constructor(
    readonly name: string,
    readonly waitMs: number,
    readonly busy: Busy | undefined,
  ) {}

  toError(): LockTimeoutError {
    const { name, waitMs, busy } = this;
    if (busy) return new LockTimeoutError(name, waitMs, busy.holder, busy.waiting);
    return new LockTimeoutError(
      name,
      waitMs,
      undefined,
      0,
      'another re-entry of the same owner has the turn',
    );
  }
}

/** What a call has entered, or that it could not. */
export type Entered = Section | Section[] | Refusal;

/** Throws the timeout if the call was refused. */
export function sectionsOf(entered: Entered): Section[] {
  if (entered instanceof Refusal) throw entered.toError();
  return Array.isArray(entered) ? entered : [entered];
}

/** Whether another branch's `lock()` is in the way of a call. Readers may share. */
export function isRival(mark: HeldMark | undefined, mode: Mode): boolean {
  return mark !== undefined && !(mode.kind === 'shared' && mark.section.mode.kind === 'shared');
}

export function parallelCall(
  name: string,
  problem = 'was asked for while another branch had it locked',
): LockUsageError {
  return new LockUsageError(
    name,
    `${problem}, in parallel within one runAsOwner, which stands for one thread. Give each branch its own: ` +
      '`Promise.all(items.map((item) => locks.runAsOwner(() => work(item))))`, or use withLock. ' +
      'If a helper locks on behalf of its caller, it must call lock() before its first await.',
  );
}

/** Opens a section on one member: inside the caller's own hold if it has one, else by asking the store. */
export function enter(runtime: Runtime, member: Member, call: Call): Promise<Section | Refusal> {
  if (call.context && call.reentrant) {
    const { section, rival } = standingOf(call.context, runtime.leasing, member.name);
    if (isRival(rival, member.mode)) throw parallelCall(member.name);
    const parent = rival?.section ?? section;
    if (parent?.owner.reentrant) return reenter(runtime, parent, member, call);
  }

  const startTime = waitChannel.hasSubscribers && performance.now();
  const entering = new Promise<Section | Refusal>((resolve, reject) => {
    runtime.leasing.acquire(
      member.name,
      member.mode,
      new Application(runtime, member, call, resolve, reject),
    );
  });
  if (startTime !== false) publishWait(member, startTime, entering);
  return entering;
}

async function reenter(
  runtime: Runtime,
  parent: Section,
  { name, mode }: Member,
  call: Call,
): Promise<Section | Refusal> {
  const { style, caller, context, patience } = call;
  // A read handle inside a write section is a downgrade. A lock() lasts until its unlock(), as in Java.
  const outlives =
    style === 'scope'
      ? context!.scope!.openedAt < parent.openedAt
      : style === 'handle' && mode.kind === 'shared' && parent.mode.kind === 'exclusive';
  let stopWatching: (() => void) | undefined;
  const onWait = (turn: Section): void => void (stopWatching = watch(runtime, name, turn, call));
  try {
    return (
      (await parent.reenter({ mode, caller, patience, counted: true, outlives, onWait })) ??
      new Refusal(name, patience.waitMs, undefined)
    );
  } finally {
    stopWatching?.();
  }
}

/** Explains a wait that turns out to be long. Returns the way to stop. */
function watch(
  { leasing, handles, deadlocks }: Runtime,
  name: string,
  waiting: Wait | Section,
  call: Call,
): () => void {
  const { context, gathered = [] } = call;
  const timer = handles.watch(name);
  const mayHold = context !== undefined || gathered.length > 0;
  const stop = mayHold ? deadlocks.watch(waiting, () => sectionsIn(context, leasing), gathered) : undefined;
  return () => (clearTimeout(timer), stop?.());
}

function publishWait({ name, mode }: Member, startTime: number, entering: Promise<Section | Refusal>): void {
  const publish = (end: Pick<WaitMessage, 'outcome' | 'error'>): void => {
    const message: WaitMessage = {
      name,
      mode: mode.kind,
      startTime,
      durationMs: performance.now() - startTime,
      ...end,
    };
    runDetached(() => waitChannel.publish(message));
  };
  entering.then(
    (entered) => publish({ outcome: entered instanceof Refusal ? 'busy' : 'acquired' }),
    (error: unknown) => publish({ outcome: 'failed', error }),
  );
}

/** Follows one outermost hold from the call to its end, and reports each step. */
class Application implements Applicant, OwnerListener {
  readonly patience: Patience;
  readonly leaseMs: number | undefined;
  readonly relays: boolean;
  /** A hold ends on a reply or a timer, but is published in its caller's context. */
  readonly #caller = holdChannel.hasSubscribers && new AsyncResource('redis-baton:hold');
  #grantedAt = 0;
  #stopWatching: (() => void) | undefined;

  constructor(
    private readonly runtime: Runtime,
    private readonly member: Member,
    private readonly call: Call,
    private readonly resolve: (entered: Section | Refusal) => void,
    private readonly reject: (error: unknown) => void,
  ) {
    this.patience = call.patience;
    this.leaseMs = call.leaseMs;
    this.relays = member.relays && call.leaseMs === undefined;
  }

  queued(wait: Wait): void {
    const { events } = this.runtime;
    const { name, mode } = this.member;
    this.#stopWatching = watch(this.runtime, name, wait, this.call);
    if (events.listenerCount('waiting') > 0) events.emit('waiting', { name, mode: mode.kind });
  }

  granted(lease: Lease): void {
    const { leasing, events } = this.runtime;
    const { name, mode } = this.member;
    this.#stopWatching?.();
    this.#grantedAt = performance.now();
    this.resolve(
      Section.outermost(new Owner(leasing, lease, this.call.reentrant, this), mode, this.call.caller),
    );
    if (events.listenerCount('acquired') > 0) {
      events.emit('acquired', { name, mode: mode.kind, token: lease.token, waitMs: this.#waitMs });
    }
  }

  refused(busy: Busy): void {
    this.#stopWatching?.();
    this.resolve(new Refusal(this.member.name, this.patience.waitMs, busy));
  }

  failed(error: unknown): void {
    this.#stopWatching?.();
    this.reject(error);
  }

  ended(owner: Owner, error: LockLostError | undefined): void {
    const { events, handles } = this.runtime;
    if (owner.handles > 0) handles.forget(owner);
    const outcome = error ? 'lost' : 'released';
    if (events.listenerCount(outcome) === 0 && !holdChannel.hasSubscribers) return;

    const hold = { name: owner.name, mode: this.member.mode.kind, token: owner.token };
    const holdMs = performance.now() - this.#grantedAt;
    if (error) events.emit('lost', { ...hold, waitMs: this.#waitMs, holdMs, error });
    else events.emit('released', { ...hold, waitMs: this.#waitMs, holdMs });
    const message: HoldMessage = { ...hold, startTime: this.#grantedAt, durationMs: holdMs, outcome, error };
    const publish = (): void => runDetached(() => holdChannel.publish(message));
    if (this.#caller) this.#caller.runInAsyncScope(publish);
    else publish();
  }

  get #waitMs(): number {
    return this.#grantedAt - this.patience.startedAt;
  }
}
