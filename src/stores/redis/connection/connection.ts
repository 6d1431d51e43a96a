import { Command, type Redis, type RedisOptions } from 'ioredis';
import { backgroundInterval, backgroundTimeout } from '../../../timers';
import { promised, type Reply } from '../../store';
import { isReply } from './failures';
import { shakeHands, type Target } from './handshake';

/** Gives the way to one server, as the application's client has it at this moment. */
export type Dial = (options: RedisOptions) => Target;

// Whatever the user's client does, ours send each command once, on one socket, with keys as written.
const OWN_OPTIONS = {
  // These are left to shakeHands.
  username: undefined,
  password: undefined,
  db: 0,
  connectionName: undefined,
  disableClientInfo: true,
  enableReadyCheck: false,
  // Kvrocks agrees to RESP3, but then sends messages in a form that ioredis takes for replies.
  protocol: 2,
  replyMapping: 'legacy',
  keyPrefix: '',
  lazyConnect: true,
  retryStrategy: null,
  reconnectOnError: null,
  enableOfflineQueue: false,
  enableAutoPipelining: false,
  showFriendlyErrorStack: false,
  commandTimeout: undefined,
  socketTimeout: undefined,
  disconnectTimeout: 0,
  readOnly: false,
  role: 'master',
  sentinelRetryStrategy: () => null,
  sentinelCommandTimeout: 1000,
  // Its connections would keep the process alive.
  failoverDetector: false,
  maintNotifications: 'disabled',
} as const satisfies RedisOptions;

const STALL_CHECKS = 4;
// Short enough to leave room for a new connection in the second that every call gets.
const QUIET_MS = 250;

/**
 * One socket to one server. It never reconnects, so no command runs twice behind our back, and a WAIT always
 * covers the writes before it. It ends when the server goes silent, and does not keep the process alive.
 */
export class Connection {
  readonly redis: Redis;
  /** Resolves when commands can be sent; rejects with the reason if they never can. */
  readonly ready: Promise<void>;
  readonly #stallCheck: NodeJS.Timeout;
  readonly #dial: Dial;
  readonly #stallMs: number;
  readonly #onEnd: () => void;
  #outstanding = 0;
  // Connecting takes several round trips, so it gets twice the time.
  #silentChecks = -STALL_CHECKS;
  #answeredAt = Infinity;
  #cancelComparison: (() => void) | undefined;
  #lastError: Error | undefined;
  #ended = false;

  /** Call this in the root context, which the socket's events keep. */
  constructor(dial: Dial, stallMs: number, onEnd: () => void) {
    this.#onEnd = onEnd;
    this.#dial = dial;
    this.#stallMs = stallMs;
    const target = dial(OWN_OPTIONS);
    this.redis = target.redis;
    this.redis.on('error', (error: Error) => (this.#lastError ??= error));
    this.redis.on('connect', () => this.redis.stream.unref());
    this.redis.on('end', () => this.end());
    // Counting checks, not time: after a blocked event loop the reply may be waiting unread.
    this.#stallCheck = backgroundInterval(() => {
      if (this.#outstanding > 0 && ++this.#silentChecks > STALL_CHECKS) {
        this.end(new Error(`no answer for ${stallMs} ms`));
      }
    }, stallMs / STALL_CHECKS);
    this.ready = this.answer(shakeHands(target));
  }

  /** ioredis fails commands with "Connection is closed", having emitted the real cause before. */
  explain(error: unknown): Error {
    if (isReply(error as Error)) return error as Error;
    return (this.#ended || this.redis.status !== 'ready' ? this.#lastError : undefined) ?? (error as Error);
  }

  /** Every command goes through this or `runScript`, so that the connection knows when it is owed an answer. */
  answer<T>(command: Promise<T>): Promise<T> {
    return promised((reply) => this.#await(command, reply));
  }

  runScript(name: 'evalsha' | 'eval', args: string[], reply: Reply<string>): void {
    const command = new Command(name, [], { replyEncoding: 'utf8' });
    // Not through the constructor, whose `flat()` would cost a batch of locks a fifth of its time.
    command.args = args;
    // A command lingers until a full collection, and should not keep a batch's keys that long.
    const resolve = (answer: string): void => ((command.args = []), reply.resolve(answer));
    this.#await(this.redis.sendCommand(command) as Promise<string>, { ...reply, resolve });
  }

  end(reason?: Error): void {
    if (this.#ended) return;
    this.#ended = true;
    this.#lastError ??= reason;
    clearInterval(this.#stallCheck);
    this.#cancelComparison?.();
    if (this.redis.status !== 'end') this.redis.disconnect();
    this.#onEnd();
  }

  #await<T>(command: Promise<T>, reply: Reply<T>): void {
    const wasQuiet = this.#outstanding++ === 0 && performance.now() - this.#answeredAt > QUIET_MS;
    if (wasQuiet && !this.#ended) this.#compareSoon();
    const received = (): void => {
      if (--this.#outstanding === 0) this.#answeredAt = performance.now();
      this.#silentChecks = 0;
      this.#cancelComparison?.();
    };
    command.then(
      (answer) => (received(), reply.resolve(answer)),
      (error) => (received(), reply.reject(this.explain(error))),
    );
  }

  /**
   * A firewall forgets a quiet connection without a word. If a new one is answered while this one is not, this
   * one is dead. A server that is only slow answers neither, and keeps the connection that it has.
   */
  #compareSoon(): void {
    let other: Connection | undefined;
    const giveUp = (): void => {
      if (this.#cancelComparison === cancel) this.end(new Error('the connection went silent'));
    };
    const timer = backgroundTimeout(() => {
      other = new Connection(this.#dial, this.#stallMs, () => {});
      // The immediate lets a reply that came at the same moment be read first.
      other.ready.then(() => setImmediate(giveUp), cancel);
    }, QUIET_MS);
    const cancel = (): void => {
      if (this.#cancelComparison === cancel) this.#cancelComparison = undefined;
      clearTimeout(timer);
      other?.end();
    };
    this.#cancelComparison = cancel;
  }
}
