// The call style of lock() and unlock() inside runAsOwner.
import { LockNotHeldError, LockUsageError } from '../errors';
import type { ModeKind } from '../state';
import { warnOfUnawaited } from '../observe/unawaited';
import { checkResult } from '../options';
import {
  currentContext,
  keyOf,
  markCaller,
  runWith,
  positionOf,
  stepOutOf,
  type Context,
} from '../ownership/context';
import { abandon, settleAll } from '../ownership/leaving';
import type { Mark } from '../ownership/marks';
import { Scope, type HeldMark } from '../ownership/scope';
import { Refusal, sectionsOf, type Call, type Member, type Runtime } from './call';
import { isRival, parallelCall } from './entry';
import { enterAll } from './gather';

const HOW_TO_WRITE =
  'Write `await lock.withLock(async () => { ... })`, or ' +
  '`await locks.runAsOwner(async () => { await lock.lock(); try { ... } finally { await lock.unlock(); } })`.';

export async function runAsOwner<T>(fn: () => T | PromiseLike<T>): Promise<T> {
  const scope = new Scope(currentContext()?.scope);
  let value: T;
  try {
    value = checkResult(await runWith({ scope }, fn));
  } catch (error) {
    await abandon(scope.close());
    throw error;
  }
  const leftovers = scope.close();
  if (leftovers.length === 0) return value;
  await abandon(leftovers);
  throw new LockUsageError(
    leftovers[0]!.owner.name,
    'was still locked when runAsOwner ended, and has been released. Pair each lock() with an unlock() in a finally block.',
  );
}

function openScope(context: Context | undefined, members: readonly Member[]): Scope {
  if (context?.scope?.open) return context.scope;
  const problem = context?.scope
    ? 'was used after its runAsOwner had ended. The function given to runAsOwner returned without awaiting this code, ' +
      'as `next` does in Express middleware, so the scope must be opened inside the handler.'
    : 'needs an owner for lock(), tryLock() and unlock(), from the client that made it.';
  throw new LockUsageError(members[0]!.name, `${problem} ${HOW_TO_WRITE}`);
}

/** Takes the lock, and records its sections in the caller's scope for `unlock()`. */
export async function lockInScope(runtime: Runtime, call: Call): Promise<Refusal | undefined> {
  const { leases } = runtime;
  const { members, context, reentrant } = call;
  const scope = openScope(context, members);
  const marks = markCaller(
    context!,
    members.map(({ name }) => keyOf(leases, name)),
  );
  try {
    if (reentrant) {
      for (const [i, { name, mode }] of members.entries()) {
        const held = positionOf(context, leases, name).rival;
        const rival = scope.pending.get(marks[i]!.key) ?? (isRival(held, mode) ? held : undefined);
        if (!rival) continue;
        // So that an unlock() in this branch's `finally` does not free the other branch's lock.
        marks[i]!.rival = rival;
        rival.contested = true;
        throw parallelCall(name);
      }
      for (const mark of marks) scope.pending.set(mark.key, mark);
    }
    const entered = await enterAll(runtime, call);
    if (entered instanceof Refusal) return entered;
    const sections = sectionsOf(entered);
    if (!scope.open) await abandon(sections);
    openScope(context, members);
    sections.forEach((section, i) => scope.add(marks[i]!, section));
    return undefined;
  } finally {
    for (const mark of marks) {
      mark.pending = false;
      if (scope.pending.get(mark.key) === mark) scope.pending.delete(mark.key);
    }
  }
}

/**
 * Picks the caller's own latest `lock()`. If it made none, as when a helper locked for it, picks the scope's
 * latest.
 */
function markToUndo(
  held: readonly HeldMark[],
  kind: ModeKind,
  carried: Mark | undefined,
): HeldMark | undefined {
  const fits = ({ section }: HeldMark): boolean => section.mode.kind === kind;
  if (held.length > 1 || held[0]?.contested) {
    const own = held.findLast((mark) => fits(mark) && mark.isCarriedBy(carried));
    if (own || held.some((mark) => mark.contested && mark.hasRefused(carried))) return own;
  }
  return held.findLast(fits);
}

export async function unlockInScope(runtime: Runtime, members: readonly Member[]): Promise<void> {
  const context = currentContext();
  const scope = openScope(context, members);
  const carried = context!.mark;
  const marks = members.map(({ name, mode }) => {
    const mark = markToUndo(scope.held(keyOf(runtime.leases, name)), mode.kind, carried);
    if (mark) return mark;
    throw new LockNotHeldError(name, 'has no lock() in this runAsOwner for unlock() to undo.');
  });
  const overlapped = marks.find((mark) => {
    const latest = scope.held(mark.key).at(-1)!;
    const isInside =
      latest !== mark && mark.section.mode.kind !== 'shared' && latest.section.isWithin(mark.section);
    return isInside && mark.isCarriedBy(carried) && !latest.isCarriedBy(carried);
  });

  for (const mark of marks) {
    scope.delete(mark);
    stepOutOf(context, mark.section);
  }
  const sections = marks.map(({ section }) => section);
  warnOfUnawaited(runtime.events, sections);
  await settleAll(sections.map((section) => section.leave()));
  if (overlapped)
    throw parallelCall(overlapped.section.owner.name, 'was unlocked while another branch was still inside');
}
