import { LockTimeoutError } from '../errors';
import type { LeaseManager, Member } from '../leasing/manager';
import type { Terms } from '../leasing/wait';
import type { DeadlockWatch } from '../observe/deadlock-watch';
import type { LockEmitter } from '../observe/emitter';
import type { HandleWatch } from '../observe/handle-watch';
import type { Context } from '../ownership/context';
import type { Caller, Section } from '../ownership/section';
import type { Busy } from '../stores/store';

export type { Member };

/** What a multi-lock's wait is cancelled with when the members that it has gathered are part of a deadlock. */
export const BACK_OFF = Symbol('back off');

/** What all locks of one client share. */
export interface Runtime {
  readonly leases: LeaseManager;
  readonly events: LockEmitter;
  readonly handles: HandleWatch;
  readonly deadlocks: DeadlockWatch;
  readonly defaults: { readonly waitMs: number; readonly maxHoldMs: number };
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
