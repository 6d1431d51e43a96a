import type { Redis, RedisOptions } from 'ioredis';
import { backgroundInterval } from '../../timers';

/** Makes a new, unconnected ioredis client for one server. */
export type Dial = (options: RedisOptions) => Redis;

// Whatever the user's client does, ours send each command once, on one socket, with keys as written.
export const OWN_OPTIONS = {
  connectionName: 'redis-baton',
  keyPrefix: '',
  lazyConnect: true,
  retryStrategy: null,
  reconnectOnError: null,
  enableOfflineQueue: false,
  enableAutoPipelining: false,
  commandTimeout: undefined,
  socketTimeout: undefined,
  disconnectTimeout: 0,
  readOnly: false,
  role: 'master',
  sentinelRetryStrategy: () => null,
  sentinelCommandTimeout: 1000,
  maintNotifications: 'disabled',
} as const satisfies RedisOptions;

const STALL_CHECKS = 4;

/**
 * One socket to one server. It never reconnects, so no command runs twice behind our back, and a WAIT always
 * speaks of the writes before it. It ends when the server goes silent, and does not keep the process alive.
 */
export class Connection {
  readonly redis: Redis;
  /** Resolves when commands can be sent; rejects with the reason if they never can. */
  readonly ready: Promise<void>;
  readonly #stallCheck: NodeJS.Timeout;
  readonly #onEnd: () => void;
  #outstanding = 0;
  // Connecting takes several round trips, so it gets twice the time.
  #silentChecks = -STALL_CHECKS;
  #lastError: Error | undefined;
  #ended = false;

  /** Call this in the root context, which the socket's events keep. */
  constructor(dial: Dial, stallMs: number, onEnd: () => void) {
    this.#onEnd = onEnd;
    this.redis = dial(OWN_OPTIONS);
    this.redis.on('error', (error: Error) => (this.#lastError ??= error));
    this.redis.on('connect', () => this.redis.stream.unref());
    this.redis.on('end', () => this.end());
    // Counting checks, not time: after a blocked event loop the reply may be waiting unread.
    this.#stallCheck = backgroundInterval(() => {
      if (this.#outstanding > 0 && ++this.#silentChecks > STALL_CHECKS) {
        this.end(new Error(`no answer for ${stallMs} ms`));
      }
    }, stallMs / STALL_CHECKS);
    this.ready = this.answer(this.redis.connect()).then(() => {
      // ioredis only reports a failed SELECT, and would go on in database 0.
      if (this.#lastError) throw this.#lastError;
    });
  }

  /** Counts a command as outstanding until `received` is called. */
  sent(): void {
    this.#outstanding++;
  }

  received(): void {
    this.#outstanding--;
    this.#silentChecks = 0;
  }

  /** ioredis fails commands with "Connection is closed", having emitted the real cause before. */
  explain(error: unknown): Error {
    return (this.#ended || this.redis.status !== 'ready' ? this.#lastError : undefined) ?? (error as Error);
  }

  /** `sent`, `received` and `explain` around one command. */
  async answer<T>(command: Promise<T>): Promise<T> {
    this.sent();
    try {
      return await command;
    } catch (error) {
      throw this.explain(error);
    } finally {
      this.received();
    }
  }

  end(reason?: Error): void {
    if (this.#ended) return;
    this.#ended = true;
    this.#lastError ??= reason;
    clearInterval(this.#stallCheck);
    if (this.redis.status !== 'end') this.redis.disconnect();
    this.#onEnd();
  }
}
