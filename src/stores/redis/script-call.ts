// Scripts bypass two conveniences of ioredis, which cost more than the rest of a hold: encoding each argument
// apart, and a promise for each reply.
import { Command } from 'ioredis';
import { soon } from '../../timers';

/** One argument in Redis's protocol. */
export function bulk(text: string): string {
  return `$${Buffer.byteLength(text)}\r\n${text}\r\n`;
}

/** An EVALSHA or EVAL whose reply is a string. */
// @ts-expect-error It overrides a private method.
export class ScriptCall extends Command {
  override resolve = (reply: Buffer): void => this.done(reply.toString());
  // ioredis may refuse a command while it is still being sent.
  override reject = (error: Error): void => soon(() => this.done(error));

  /** @param request The whole command in Redis's protocol. */
  constructor(
    private readonly request: string,
    private readonly done: (reply: string | Error) => void,
  ) {
    super('evalsha');
  }

  override toWritable(): string {
    return this.request;
  }

  /**
   * Makes no promise. V8 allocates its callbacks as long-lived, which would keep each batch alive until a full
   * collection.
   */
  override initPromise(): void {}
}
