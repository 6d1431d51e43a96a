import { LockTimeoutError } from '../errors';
import type { LeaseManager, Wanted } from '../leasing/manager';
import type { Terms } from '../leasing/wait';
import type { ModeKind } from '../state';
import type { DeadlockWatch } from '../observe/deadlock-watch';
import type { LockEmitter } from '../observe/emitter';
import type { HandleWatch } from '../observe/handle-watch';
import type { LongWaits } from '../observe/long-waits';
import type { Unawaited } from '../observe/unawaited';
import type { Context } from '../ownership/context';
import type { Caller, Section } from '../ownership/section';
import type { Busy } from '../stores/store';

/** What all locks of one client share. */
export interface Runtime {
  readonly leases: LeaseManager;
  readonly events: LockEmitter;
  readonly handles: HandleWatch;
  readonly deadlocks: DeadlockWatch;
  readonly longWaits: LongWaits;
  readonly unawaited: Unawaited;
  readonly defaults: { readonly waitMs: number; readonly maxHoldMs: number };
}

/** A multi-lock has several members; every other lock has one. */
export interface Member extends Wanted {
  /** For one side of a read/write lock: the only holders that its queries are about. */
  readonly side?: ModeKind;
}

/** One call of a lock's method. */
export interface Call extends Terms {
  readonly style: 'callback' | 'handle' | 'scope' | 'run' | 'keep';
  readonly members: readonly Member[];
  readonly caller: Caller;
  readonly context: Context | undefined;
  readonly reentrant: boolean;
  readonly maxHoldMs: number;
  /** For `hold.run`: the handle's section. */
  readonly within?: Section;
  /** What a multi-lock has entered so far. */
  readonly gathered?: readonly Section[];
}

/** The lock stayed busy. The `try` forms need no error, so it is made on demand. */
export class Refusal {
  /** @param busy `undefined` if a nested call timed out waiting for its turn inside the caller's own hold. */
  constructor(
    readonly name: string,
    readonly waitMs: number,
    readonly busy: Busy | undefined,
  ) {}

  toError(): LockTimeoutError {
    const { name, waitMs, busy } = this;
    const explanation = busy ? undefined : 'another re-entry of the same owner has the turn';
    return new LockTimeoutError(name, waitMs, busy?.holder, busy?.waiting ?? 0, explanation);
  }
}

/** What a call has entered, or that it could not. */
export type Entered = Section | Section[] | Refusal;

/** Throws the timeout if the call was refused. */
export function sectionsOf(entered: Entered): Section[] {
  if (entered instanceof Refusal) throw entered.toError();
  return Array.isArray(entered) ? entered : [entered];
}
