import { AsyncLocalStorage } from 'node:async_hooks';
import type { Leasing } from '../leasing/leasing';
import type { Owner } from './owner';
import type { Scope } from './scope';
import type { Section } from './section';

/** What the running code is inside of: a chain of sections, innermost first, and a scope. */
export interface Context {
  readonly section: Section | undefined;
  readonly scope: Scope | undefined;
  outer: Context | undefined;
}

// The only one, and used only through `run`: `enterWith` would leak an owner into sibling promises.
const storage = new AsyncLocalStorage<Context | undefined>();

export function currentContext(): Context | undefined {
  return storage.getStore();
}

export function runInSections<A, T>(sections: readonly Section[], fn: (argument: A) => T, argument: A): T {
  let context = storage.getStore();
  for (const section of sections) context = { section, scope: context?.scope, outer: firstOpen(context) };
  return storage.run(context, fn, argument);
}

export function runInScope<T>(scope: Scope, fn: () => T): T {
  return storage.run({ section: undefined, scope, outer: firstOpen(storage.getStore()) }, fn);
}

export function runDetached<T>(fn: () => T): T {
  return storage.run(undefined, fn);
}

function firstOpen(context: Context | undefined): Context | undefined {
  while (context && !context.section?.open) context = context.outer;
  return context;
}

/** Steps outwards, and unlinks closed sections so that a chain of timers does not keep them all. */
function outerOf(context: Context): Context | undefined {
  return (context.outer = firstOpen(context.outer));
}

function openAncestorOf(section: Section): Section | undefined {
  let ancestor = section.parent;
  while (ancestor && !ancestor.open) ancestor = ancestor.parent;
  return ancestor;
}

/** The open section that a call on this lock would re-enter, if any. */
export function findSection(
  context: Context | undefined,
  leasing: Leasing,
  name: string,
): Section | undefined {
  let found: Section | undefined;
  for (let at = firstOpen(context); at && !found; at = outerOf(at)) {
    const { owner } = at.section!;
    if (owner.name === name && owner.leasing === leasing) found = at.section;
  }
  // `lock()` opens a section without running a callback in it, so those hang on the scope.
  if (context?.scope) {
    for (const locked of context.scope.visible(name)) {
      if (locked.owner.leasing === leasing && openAncestorOf(locked) === found) found = locked;
    }
  }
  return found;
}

/** Everything that the context holds of one client. */
export function ownersOf(context: Context | undefined, leasing: Leasing): Owner[] {
  const sections = context?.scope?.visible() ?? [];
  for (let at = firstOpen(context); at; at = outerOf(at)) sections.push(at.section!);
  return [...new Set(sections.map(({ owner }) => owner))].filter((owner) => owner.leasing === leasing);
}

/** Leaves a section. If the caller is inside one of its re-entries, waiting for that would never end. */
export function leaveFrom(context: Context | undefined, section: Section): Promise<void> {
  const { leasing, name } = section.owner;
  for (let inner = findSection(context, leasing, name); inner && inner !== section; inner = inner.parent) {
    if (inner.parent === section) inner.outlive();
  }
  return section.leave();
}
