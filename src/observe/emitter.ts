import { format } from 'node:util';
import { EventEmitter } from 'eventemitter3';
import { LockWarning, type LockEvents, type Warn } from '../events';
import { checkFunction } from '../options';
import { inRootContext } from '../timers';
import { WarnOnce } from './warn-once';

type Name = keyof LockEvents;
type Listener<E extends Name> = EventEmitter.EventListener<LockEvents, E>;
type AnyListener = (this: unknown, payload: unknown) => unknown;

/** As text, since Node throws on an error from another realm, and under Jest all of ours are. */
function emitOnProcess({ message, name, code }: LockWarning): void {
  process.emitWarning(message, { type: name, code });
}

/** An emitter whose listeners can harm no lock: they run outside any owner, and what they throw becomes a warning. */
export class LockEmitter extends EventEmitter<LockEvents> {
  readonly #guards: Partial<Record<Name, WeakMap<object, AnyListener>>> = {};
  readonly warnOnce = new WarnOnce();

  override on<E extends Name>(event: E, listener: Listener<E>, context?: unknown): this {
    return super.on(event, this.#guarded(event, listener), context);
  }

  override addListener<E extends Name>(event: E, listener: Listener<E>, context?: unknown): this {
    return this.on(event, listener, context);
  }

  override once<E extends Name>(event: E, listener: Listener<E>, context?: unknown): this {
    return super.once(event, this.#guarded(event, listener), context);
  }

  override removeListener<E extends Name>(
    event: E,
    listener?: Listener<E>,
    context?: unknown,
    once?: boolean,
  ): this {
    return super.removeListener(event, listener && this.#guarded(event, listener), context, once);
  }

  override off<E extends Name>(event: E, listener?: Listener<E>, context?: unknown, once?: boolean): this {
    return this.removeListener(event, listener, context, once);
  }

  /** @internal A warning about the set-up, and not about one lock, is given once. */
  readonly warn: Warn = (code, message, lockName) => {
    if (lockName === undefined && code !== 'LISTENER_THREW' && !this.warnOnce.isNew(code)) return;
    const warning = new LockWarning(code, message, lockName);
    if (!this.emit('warning', warning)) emitOnProcess(warning);
  };

  /** Returns the same wrapper for the same listener, so that `off` can find it. */
  #guarded<E extends Name>(event: E, listener: Listener<E>): Listener<E> {
    checkFunction('A listener', listener);
    const guards = (this.#guards[event] ??= new WeakMap());
    let guard = guards.get(listener);
    if (!guard) {
      const report = (error: unknown): void => {
        const message = format('A listener for "%s" threw: %s', event, error);
        // Telling a listener for warnings of its own failure would never end.
        if (event === 'warning') emitOnProcess(new LockWarning('LISTENER_THREW', message));
        else this.warn('LISTENER_THREW', message);
      };
      guard = function (payload) {
        const hear = async (): Promise<unknown> => (listener as AnyListener).call(this, payload);
        inRootContext(() => void hear().catch(report));
      };
      guards.set(listener, guard).set(guard, guard);
    }
    return guard as Listener<E>;
  }
}
