import { AsyncLocalStorage } from 'node:async_hooks';
import type { LeaseManager } from '../leasing/manager';
import type { Keeper } from './keeper';
import { Mark } from './marks';
import type { HeldMark, Scope } from './scope';
import type { Section } from './section';

/** What the running code is inside of: a chain of sections, innermost first, and a scope. */
export interface Context {
  readonly section: Section | undefined;
  readonly scope: Scope | undefined;
  /** The mark of the latest `lock()` that this code came after. */
  readonly mark: Mark | undefined;
  readonly keeper: Keeper | undefined;
  outer: Context | undefined;
}

// The library's only AsyncLocalStorage. Sections are entered through `run`:
// `enterWith` would leak them to sibling promises.
const storage = new AsyncLocalStorage<Context | undefined>();

export function currentContext(): Context | undefined {
  const context = storage.getStore();
  const mark = context?.mark && Mark.inherited(context.mark);
  return mark === context?.mark ? context : { ...context!, mark };
}

/** A query of Knex or Mongoose starts only when its `then` is called, so that must happen in the context too. */
function runIn<T>(context: Context | undefined, fn: () => T | PromiseLike<T>): Promise<T> {
  return storage.run(context, () => Promise.resolve(fn()));
}

export function runInSections<A, T>(
  sections: readonly Section[],
  fn: (argument: A) => T | PromiseLike<T>,
  argument: A,
): Promise<T> {
  let context = currentContext();
  for (const section of sections) context = inside(context, section);
  return runIn(context, () => fn(argument));
}

export function runWith<T>(
  around: { scope: Scope } | { keeper: Keeper },
  fn: () => T | PromiseLike<T>,
): Promise<T> {
  return runIn({ ...inside(currentContext()), ...around }, fn);
}

function inside(outer: Context | undefined, section?: Section): Context {
  return { section, scope: outer?.scope, mark: outer?.mark, keeper: outer?.keeper, outer: firstOpen(outer) };
}

export function runDetached<T>(fn: () => T): T {
  return storage.run(undefined, fn);
}

/** Adds a mark for each key to the context of the code that follows a `lock()`. The marks end with the scope. */
export function markCaller(context: Context, keys: readonly string[]): Mark[] {
  let { mark } = context;
  const marks = keys.map((key) => (mark = new Mark(key, mark)));
  storage.enterWith({ ...context, mark });
  return marks;
}

/** Tells one client's lock from another's of the same name. */
export function keyOf(leases: LeaseManager, name: string): string {
  return leases.id + name;
}

function firstOpen(context: Context | undefined): Context | undefined {
  while (context && !context.section?.open) context = context.outer;
  return context;
}

/** Steps outwards, and unlinks closed sections so that a chain of timers does not keep them all. */
function outerOf(context: Context): Context | undefined {
  return (context.outer = firstOpen(context.outer));
}

/** The innermost open section of this lock whose body the code is in. */
function sectionAround(
  context: Context | undefined,
  leases: LeaseManager,
  name: string,
): Section | undefined {
  for (let at = firstOpen(context); at; at = outerOf(at)) {
    const { owner } = at.section!;
    if (owner.name === name && owner.leases === leases) return at.section;
  }
  return undefined;
}

/** Where the calling code stands with one lock. */
export interface Position {
  /** The innermost open section that it is in. */
  readonly section: Section | undefined;
  /** A `lock()` in the same scope that has the lock now, but that this code did not come after: a parallel branch's. */
  readonly rival?: HeldMark;
}

export function positionOf(context: Context | undefined, leases: LeaseManager, name: string): Position {
  let section = sectionAround(context, leases, name);
  if (!context?.scope) return { section };
  // `lock()` has no callback to carry its section in the context, so the scope keeps those sections.
  const others: HeldMark[] = [];
  for (const mark of context.scope.visible(keyOf(leases, name))) {
    if (section && mark.section.openedAt <= section.openedAt) break;
    if (mark.isCarriedBy(context.mark)) section = mark.section;
    else if (mark.section.owner.reentrant) others.push(mark);
  }
  return { section, rival: others.findLast((mark) => mark.section.openAncestor === section) };
}

/** The open sections of one client that the context is in. */
export function sectionsIn(context: Context | undefined, leases: LeaseManager): Section[] {
  const sections = [...(context?.scope?.visible() ?? [])].map(({ section }) => section);
  for (let at = firstOpen(context); at; at = outerOf(at)) sections.push(at.section!);
  return sections.concat(context?.keeper?.sections ?? []).filter(({ owner }) => owner.leases === leases);
}

/** Call before leaving a section. If the caller is inside one of its re-entries, waiting for that would never end. */
export function stepOutOf(context: Context | undefined, section: Section): void {
  const { leases, name } = section.owner;
  for (let inner = sectionAround(context, leases, name); inner && inner !== section; inner = inner.parent) {
    if (inner.parent === section) inner.outlive();
  }
}
