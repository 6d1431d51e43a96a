import type { Lock } from '../api/lock';
import type { LockOptions } from '../api/options';
import { checkBody, checkFunction, checkNoMore, show } from '../options';

// oxlint-disable-next-line typescript/no-explicit-any -- Nothing else fits every list of parameters.
type AsyncMethod = (...args: any[]) => Promise<unknown>;

/** What `synchronized` gives: a standard decorator that also works under `experimentalDecorators`. */
export interface SynchronizedDecorator<This, Method extends AsyncMethod> {
  // TypeScript infers from both signatures in either mode, so each first parameter is kept vague.
  (method: unknown, context: ClassMethodDecoratorContext<This, Method>): void;
  (target: This | Method, key: string | symbol, descriptor: { value?: Method }): void;
}

/** The part of reflect-metadata that is needed here, if the application has loaded it. */
interface MetadataReflect {
  getOwnMetadataKeys?(target: object): unknown[];
  getOwnMetadata(key: unknown, target: object): unknown;
  defineMetadata(key: unknown, value: unknown, target: object): void;
}

/**
 * Makes an async method run under a lock, as by `withLock`: Java's `synchronized`, across processes.
 * @param lockOf Gives the lock for one call, from the instance and the call's arguments.
 */
export function synchronized<This, Method extends AsyncMethod, Options extends LockOptions>(
  lockOf: (self: This, ...args: Parameters<Method>) => Lock<Options>,
  options?: NoInfer<Options>,
): SynchronizedDecorator<This, Method> {
  checkFunction('synchronized', lockOf);
  checkNoMore('synchronized', arguments[2]);

  function wrap(method: unknown): AsyncMethod {
    if (typeof method !== 'function') throw new TypeError('@synchronized works only on methods.');
    checkBody('synchronized', method);
    async function locked(this: This, ...args: Parameters<Method>): Promise<unknown> {
      const lock = lockOf(this, ...args);
      // Not instanceof: the lock may come from another copy of this package.
      if (typeof lock?.withLock !== 'function') {
        throw new TypeError(`The function of @synchronized must return a lock; got ${show(lock)}.`);
      }
      // Warnings identify a call by the name of its callback.
      const { name } = method as AsyncMethod;
      const named = { [name]: () => (method as AsyncMethod).apply(this, args) };
      return await lock.withLock(named[name]!, options);
    }
    copyIdentity(method, locked);
    return locked;
  }

  function decorate(
    target: unknown,
    context: DecoratorContext | PropertyKey,
    descriptor?: PropertyDescriptor,
  ): unknown {
    if (typeof context === 'object') return wrap(context.kind === 'method' && target);
    const locked = wrap(descriptor?.value);
    // In place, since Nest's applyDecorators ignores what a decorator returns.
    descriptor!.value = locked;
    return descriptor;
  }
  return decorate as SynchronizedDecorator<This, Method>;
}

/** Decorators that ran earlier, such as Nest's routes and guards, have put their metadata on the function. */
function copyIdentity(from: Function, to: Function): void {
  Object.defineProperties(to, { name: { value: from.name }, length: { value: from.length } });
  const reflect = Reflect as unknown as MetadataReflect;
  for (const key of reflect.getOwnMetadataKeys?.(from) ?? []) {
    reflect.defineMetadata(key, reflect.getOwnMetadata(key, from), to);
  }
}
