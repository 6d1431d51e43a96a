import { inspect, types } from 'node:util';
import type { SemaphoreOptions } from './api/options';
import { printable } from './printable';

/** Names that begin with this would collide with the helper keys. */
export const RESERVED_PREFIX = '~baton:';

const MAX_INTEGER = 2 ** 31 - 1;
const MAX_NAME_BYTES = 1024;

/** Shows a bad value without its contents, which may be a client with a password. */
export function show(value: unknown): string {
  return printable(inspect(value, { depth: -1, maxStringLength: 40 }));
}

export function checkText(what: string, value: unknown, minBytes = 1, maxBytes = MAX_NAME_BYTES): string {
  if (typeof value !== 'string') throw new TypeError(`${what} must be a string; got ${show(value)}.`);
  const bytes = Buffer.byteLength(value);
  if (bytes < minBytes || bytes > maxBytes) {
    throw new RangeError(`${what} must be ${minBytes} to ${maxBytes} bytes long; got ${bytes}.`);
  }
  // Lone surrogates all become U+FFFD on the wire, so different names would share a key.
  if (!value.isWellFormed()) throw new RangeError(`${what} must be well-formed Unicode; got ${show(value)}.`);
  return value;
}

export function checkName(value: unknown): string {
  const name = checkText('A lock name', value);
  if (name.startsWith(RESERVED_PREFIX)) {
    throw new RangeError(
      `A lock name must not begin with "${RESERVED_PREFIX}", which marks the library's own keys.`,
    );
  }
  return name;
}

export function checkInteger(what: string, value: unknown, min: number, max = MAX_INTEGER): number {
  const unit = what.endsWith('Ms') ? ' of milliseconds' : '';
  if (typeof value !== 'number') throw new TypeError(`${what} must be a number${unit}; got ${show(value)}.`);
  if (!Number.isInteger(value) || value < min || value > max) {
    throw new RangeError(`${what} must be a whole number${unit} from ${min} to ${max}; got ${value}.`);
  }
  return value;
}

export function checkBoolean(what: string, value: unknown): boolean {
  if (typeof value !== 'boolean') throw new TypeError(`${what} must be true or false; got ${show(value)}.`);
  return value;
}

export function checkFunction(what: string, value: unknown): void {
  if (typeof value !== 'function') throw new TypeError(`${what} needs a function; got ${show(value)}.`);
}

const GENERATOR =
  'A generator cannot be the body of a lock: it runs only when it is iterated, after the release. ' +
  'Iterate it inside an async function, or hold the lock with acquire().';

export function checkBody(what: string, value: unknown): void {
  checkFunction(what, value);
  if (types.isGeneratorFunction(value)) throw new TypeError(GENERATOR);
}

/** Catches a generator that a plain function has passed on. */
export function checkResult<T>(value: T): T {
  if (typeof value === 'object' && types.isGeneratorObject(value)) throw new TypeError(GENERATOR);
  return value;
}

/** @param extra The argument after the last that a method takes. Ignoring it could do what its caller meant to avoid. */
export function checkNoMore(method: string, extra: unknown): void {
  if (extra !== undefined)
    throw new TypeError(`${method} was given an argument that it does not take: ${show(extra)}.`);
}

export function checkKeys(options: unknown, known: readonly string[]): void {
  if (Object.prototype.toString.call(options) !== '[object Object]') {
    throw new TypeError(`Options must be an object with any of ${known.join(', ')}; got ${show(options)}.`);
  }
  for (const key of Object.keys(options as object)) {
    if (!known.includes(key))
      throw new TypeError(`Unknown option ${show(key)}. Known are ${known.join(', ')}.`);
  }
}

/** The options that both a client and a call take. */
export function checkCommonOptions({ waitMs = 0, maxHoldMs = 1, label }: SemaphoreOptions): void {
  if (waitMs !== Infinity) checkInteger('waitMs', waitMs, 0);
  if (maxHoldMs !== Infinity) checkInteger('maxHoldMs', maxHoldMs, 1);
  if (label !== undefined) checkText('label', label, 1, 256);
}

const LOCK_KEYS = ['waitMs', 'leaseMs', 'signal', 'reentrant', 'maxHoldMs', 'label'];
const SEMAPHORE_KEYS = [...LOCK_KEYS, 'permits'];

/**
 * Reads each option once, so that a getter cannot give another value after the check.
 * @param capacity Given for a semaphore.
 */
export function readLockOptions(options: SemaphoreOptions, capacity: number | undefined): SemaphoreOptions {
  checkKeys(options, capacity === undefined ? LOCK_KEYS : SEMAPHORE_KEYS);
  const { waitMs, leaseMs, signal, permits, reentrant, maxHoldMs, label } = options;
  checkCommonOptions({ waitMs, maxHoldMs, label });
  if (leaseMs !== undefined) checkInteger('leaseMs', leaseMs, 1);
  if (permits !== undefined) checkInteger('permits', permits, 1, capacity);
  if (signal !== undefined && typeof signal?.throwIfAborted !== 'function') {
    throw new TypeError(`signal must be an AbortSignal; got ${show(signal)}.`);
  }
  if (reentrant !== undefined) checkBoolean('reentrant', reentrant);
  return { waitMs, leaseMs, signal, permits, reentrant, maxHoldMs, label };
}
