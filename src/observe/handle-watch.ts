import type { Owner } from '../ownership/owner';
import { quote } from '../printable';
import { backgroundTimeout } from '../timers';
import { SLOW_MS } from './deadlock-watch';
import type { LockEmitter } from './emitter';

/** Explains a long wait behind a handle of the same client, whose holder may be the one who waits. */
export class HandleWatch {
  readonly #handles = new Map<string, Set<Owner>>();

  constructor(private readonly events: LockEmitter) {}

  add(owner: Owner): void {
    owner.handles++;
    this.#handles.set(owner.name, (this.#handles.get(owner.name) ?? new Set<Owner>()).add(owner));
  }

  remove(owner: Owner): void {
    if (--owner.handles === 0) this.forget(owner);
  }

  forget(owner: Owner): void {
    const owners = this.#handles.get(owner.name);
    if (owners?.delete(owner) && owners.size === 0) this.#handles.delete(owner.name);
  }

  /** Call when a wait begins, and clear the timer when it ends. */
  watch(name: string): NodeJS.Timeout | undefined {
    if (!this.#handles.has(name)) return undefined;
    return backgroundTimeout(() => {
      if (!this.#handles.has(name) || !this.events.warnOnce.isNew('WAITING_BEHIND_HANDLE', name)) return;
      this.events.warn(
        'WAITING_BEHIND_HANDLE',
        `A call has waited ${SLOW_MS / 1000} s for lock ${quote(name)}, which this process holds through acquire(). ` +
          'If the holder is waiting for that call, neither will finish: release the handle first, or make the ' +
          'call inside hold.run(() => ...) so that it re-enters.',
        name,
      );
    }, SLOW_MS);
  }
}
