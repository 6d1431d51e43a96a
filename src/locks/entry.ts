import { LockUsageError } from '../errors';
import type { Wait } from '../leasing/wait';
import type { Mode } from '../modes';
import { watchLongWait } from '../observe/long-waits';
import { Report } from '../observe/reports';
import { sectionsIn, positionOf } from '../ownership/context';
import { Owner } from '../ownership/owner';
import type { HeldMark } from '../ownership/scope';
import { Section } from '../ownership/section';
import { BACK_OFF, Refusal, type Call, type Member, type Runtime } from './call';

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
  if ((call.context && call.reentrant) || call.within) {
    const { section, rival } = positionOf(call.context, runtime.leases, member.name);
    // A `hold.run` inside another one re-enters that one. Queueing behind it would wait for ever.
    if (call.within)
      return reenter(runtime, section?.isWithin(call.within) ? section : call.within, member, call);
    if (isRival(rival, member.mode)) throw parallelCall(member.name);
    const parent = rival?.section ?? section;
    if (parent?.owner.reentrant) return reenter(runtime, parent, member, call);
  }
  return takeFromStore(runtime, member, call);
}

function takeFromStore(runtime: Runtime, member: Member, call: Call): Promise<Section | Refusal> {
  const { leases } = runtime;
  const report = new Report(runtime, member, call.budget.startedAt);
  let stopWatching: (() => void) | undefined;
  return new Promise((resolve, reject) =>
    leases.acquire(member, call, {
      queued(wait) {
        stopWatching = watch(runtime, member.name, wait, call);
        report.queued();
      },
      granted(lease, token) {
        stopWatching?.();
        const owner = new Owner(leases, lease, token, call.reentrant, report);
        // A multi-lock's limit runs from when it has all its members.
        if (!call.gathered) owner.limit(call.maxHoldMs);
        resolve(Section.outermost(owner, member.mode, call.caller, call.style !== 'keep'));
        report.acquired(token);
      },
      refused(busy) {
        stopWatching?.();
        resolve(new Refusal(member.name, call.budget.waitMs, busy));
        report.waitEnded('busy');
      },
      failed(error) {
        stopWatching?.();
        reject(error);
        report.waitEnded('failed', error);
      },
    }),
  );
}

export async function reenter(
  runtime: Runtime,
  parent: Section,
  { name, mode: wanted }: Member,
  call: Call,
): Promise<Section | Refusal> {
  const mode = call.within ? parent.mode : wanted;
  const { style, caller, budget } = call;
  let stopWatching: (() => void) | undefined;
  const onWait = (turn: Section): void => void (stopWatching = watch(runtime, name, turn, call));
  try {
    return (
      (await parent.reenter({
        mode,
        caller,
        budget,
        counted: style !== 'keep' && style !== 'run',
        outlives: outlives(parent, mode, call),
        onWait,
      })) ?? new Refusal(name, budget.waitMs, undefined)
    );
  } finally {
    stopWatching?.();
  }
}

/** Whether a re-entry may stay after the section above it has ended. */
function outlives(parent: Section, mode: Mode, { style, context }: Call): boolean {
  if (style === 'keep' || context?.keeper?.keeps(parent)) return true;
  // A lock() lasts until its unlock(), as in Java.
  if (style === 'scope') return context!.scope!.openedAt < parent.openedAt;
  // A downgrade.
  return style === 'handle' && mode.kind === 'shared' && parent.mode.kind === 'exclusive';
}

/** Arms the warnings and the deadlock search for a wait that may get long. Returns the function that stops them. */
function watch(runtime: Runtime, name: string, waiting: Wait | Section, call: Call): () => void {
  const { context, gathered = [] } = call;
  const timers = [runtime.handles.watch(name), watchLongWait(runtime, name, call.budget)];
  const mayHold = context !== undefined || gathered.length > 0;
  const held = (): Section[] => sectionsIn(context, runtime.leases);
  const stop = mayHold && runtime.deadlocks.watch(waiting, held, gathered, () => waiting.cancel(BACK_OFF));
  return () => (timers.forEach(clearTimeout), stop && stop());
}
