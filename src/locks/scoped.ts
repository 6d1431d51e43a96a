// Redisson's call style: lock() and unlock() inside runAsOwner.
import { LockNotHeldError, LockUsageError } from '../errors';
import { currentContext, findSection, leaveFrom, runInScope, type Context } from '../ownership/context';
import { abandon, settleAll } from '../ownership/leaving';
import { Scope } from '../ownership/scope';
import { Refusal, sectionsOf, type Entered, type Member, type Runtime } from './entry';

export async function runAsOwner<T>(fn: () => T | PromiseLike<T>): Promise<T> {
  const scope = new Scope(currentContext()?.scope);
  let value: T;
  try {
    value = await runInScope(scope, fn);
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

function outsideScope(name: string): LockUsageError {
  return new LockUsageError(
    name,
    'needs an owner for lock(), tryLock() and unlock(). Write `await lock.withLock(async () => { ... })`, or ' +
      '`await locks.runAsOwner(async () => { await lock.lock(); try { ... } finally { await lock.unlock(); } })`.',
  );
}

function openScope(context: Context | undefined, members: readonly Member[]): Scope {
  if (!context?.scope?.open) throw outsideScope(members[0]!.name);
  return context.scope;
}

/** Enters by way of `enterAll`, and leaves the sections with the caller's scope. */
export async function lockInScope(
  { leasing }: Runtime,
  members: readonly Member[],
  enterAll: () => Promise<Entered>,
): Promise<Refusal | undefined> {
  const scope = openScope(currentContext(), members);
  const keys = members.map(({ name }) => leasing.id + name);
  const parallel = members[keys.findIndex((key) => scope.pending.has(key))];
  if (parallel) {
    throw new LockUsageError(
      parallel.name,
      'was locked twice in parallel within one runAsOwner, which stands for one thread. ' +
        'Use withLock, or give each branch its own runAsOwner.',
    );
  }

  for (const key of keys) scope.pending.add(key);
  try {
    const entered = await enterAll();
    if (entered instanceof Refusal) return entered;
    const sections = sectionsOf(entered);
    if (!scope.open) {
      await abandon(sections);
      throw outsideScope(members[0]!.name);
    }
    for (const section of sections) scope.add(section);
    return undefined;
  } finally {
    for (const key of keys) scope.pending.delete(key);
  }
}

export async function unlockInScope({ leasing }: Runtime, members: readonly Member[]): Promise<void> {
  const context = currentContext();
  const scope = openScope(context, members);
  const sections = members.map(({ name, mode }) => {
    let section = findSection(context, leasing, name);
    while (section && !(scope.has(section) && section.mode.kind === mode.kind)) section = section.parent;
    if (section) return section;
    throw new LockNotHeldError(name, 'has no lock() in this runAsOwner for unlock() to undo.');
  });
  const leaving = sections.map((section) => {
    scope.delete(section);
    return leaveFrom(context, section);
  });
  await settleAll(leaving);
}
