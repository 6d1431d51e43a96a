/**
 * Lets `instanceof` see objects that another copy of this package has made. A bundler can put several copies in
 * one process, as Next.js does for a route and a page, while the application shares one client between them.
 * @param name Spelled out, since a minifier renames classes.
 */
export function recognizeAcrossCopies(type: Function, name: string): void {
  const mark = Symbol.for(`redis-baton.${name}`);
  Object.defineProperty(type.prototype, mark, { value: true });
  Object.defineProperty(type, Symbol.hasInstance, {
    value(this: Function, value: unknown): boolean {
      // A subclass inherits this method, and must not match every instance of its parent.
      if (this !== type) return Function.prototype[Symbol.hasInstance].call(this, value);
      return mark in Object(value);
    },
  });
}
