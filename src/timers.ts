import { AsyncResource } from 'node:async_hooks';

const root = new AsyncResource('redis-baton');

/**
 * Runs `fn` in the context that loaded this module. Connections, shared timers and listeners start here,
 * so that they neither act as some caller's owner nor keep that caller's context alive.
 */
export function inRootContext<T>(fn: () => T): T {
  return root.runInAsyncScope(fn);
}

/** A timeout with no caller's context, which does not keep the process alive. */
export function backgroundTimeout(fn: () => void, ms: number): NodeJS.Timeout {
  return inRootContext(() => setTimeout(fn, ms).unref());
}

/** An interval with no caller's context, which does not keep the process alive. */
export function backgroundInterval(fn: () => void, ms: number): NodeJS.Timeout {
  return inRootContext(() => setInterval(fn, ms).unref());
}

/** Waits until `promise` settles, but no longer than `ms`. Gives `undefined` unless it fulfils in time. */
export function atMost<T>(ms: number, promise: Promise<T>): Promise<T | undefined> {
  return new Promise((resolve) => {
    // The immediate lets a reply that has arrived be read first.
    const timer = setTimeout(() => setImmediate(resolve, undefined), ms);
    const finish = (value?: T): void => {
      clearTimeout(timer);
      resolve(value);
    };
    promise.then(finish, () => finish());
  });
}

const STANDSTILL_MS = 1000;

/** Waits for `done`, for as long as the count of what is `left` keeps falling. */
export async function whileMoving(done: Promise<unknown>, left: () => number): Promise<void> {
  const finished = done.then(() => true);
  for (let before = Infinity; left() < before;) {
    before = left();
    if (await atMost(STANDSTILL_MS, finished)) return;
  }
}

const settled = Promise.resolve();

/** `queueMicrotask`, except that it works under a test's fake timers. */
export function soon(fn: () => void): void {
  void settled.then(fn);
}
