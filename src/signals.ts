class Callbacks extends Set<() => void> {
  readonly listener = (): void => this.forEach((each) => each());
}

const watched = new WeakMap<AbortSignal, Callbacks>();

/**
 * Calls back when `signal` aborts, and returns the way to stop. All callbacks share one listener:
 * an EventTarget gets slow, and warns, when thousands of waiters share a signal.
 */
export function onAbort(signal: AbortSignal, callback: () => void): () => void {
  if (!watched.has(signal)) watched.set(signal, new Callbacks());
  const callbacks = watched.get(signal)!;
  const { listener } = callbacks;
  if (callbacks.size === 0) signal.addEventListener('abort', listener);
  callbacks.add(callback);
  return () => {
    // Node never collects a signal from `AbortSignal.any` that still has a listener.
    if (callbacks.delete(callback) && callbacks.size === 0) signal.removeEventListener('abort', listener);
  };
}

/**
 * A controller whose signal calls `check` whenever it is looked at, which may abort it. After a blocked event
 * loop or a pause, the body runs on before any timer can tell it that its lease is over.
 */
export function watchfulController(check: () => void): AbortController {
  const controller = new AbortController();
  const { signal } = controller;
  const read = (property: string): unknown => (check(), Reflect.get(AbortSignal.prototype, property, signal));
  const throwIfAborted = (): void => {
    if (signal.aborted) throw signal.reason;
  };
  Object.defineProperties(signal, {
    aborted: { get: () => read('aborted'), configurable: true },
    reason: { get: () => read('reason'), configurable: true },
    throwIfAborted: { value: throwIfAborted, configurable: true },
  });
  return controller;
}
