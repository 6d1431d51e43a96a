import type { Redis } from 'ioredis';
import { backgroundTimeout, inRootContext } from '../../../timers';
import { Connection, type Dial } from './connection';

const FIRST_RETRY_MS = 25;
const LAST_RETRY_MS = 1000;

export interface Subscription {
  /** Subscribes on a new connection. Messages sent before this resolves may have been missed. */
  subscribe(connection: Connection): Promise<unknown>;
  readonly receive: (channel: string, message: string) => void;
}

/** A pub/sub connection that is made again, and subscribed again, whenever it ends. */
export class Subscriber {
  readonly #dial: Dial;
  readonly #stallMs: number;
  readonly #subscription: Subscription;
  #connection: Connection | undefined;
  #retry: NodeJS.Timeout | undefined;
  #retryMs = FIRST_RETRY_MS;
  #closed = false;

  constructor(dial: Dial, stallMs: number, subscription: Subscription) {
    this.#dial = dial;
    this.#stallMs = stallMs;
    this.#subscription = subscription;
    void inRootContext(() => this.#connect());
  }

  /** Sends a command if connected. Its silence is how a dead connection is noticed. */
  send(command: (redis: Redis) => Promise<unknown>): Promise<boolean> {
    const connection = this.#connection;
    if (connection?.redis.status !== 'ready') return Promise.resolve(false);
    return connection.answer(command(connection.redis)).then(
      () => true,
      () => false,
    );
  }

  close(): void {
    this.#closed = true;
    clearTimeout(this.#retry);
    this.#connection?.end();
  }

  async #connect(): Promise<void> {
    const connection = new Connection(this.#dial, this.#stallMs, () => {
      this.#connection = undefined;
      if (this.#closed) return;
      this.#retry = backgroundTimeout(() => void this.#connect(), this.#retryMs);
      this.#retryMs = Math.min(this.#retryMs * 2, LAST_RETRY_MS);
    });
    this.#connection = connection;
    connection.redis.on('message', this.#subscription.receive).on('smessage', this.#subscription.receive);
    try {
      await connection.ready;
      await this.#subscription.subscribe(connection);
      this.#retryMs = FIRST_RETRY_MS;
    } catch {
      // Requests report an unreachable server. Meanwhile heartbeats stand in for messages.
      connection.end();
    }
  }
}
