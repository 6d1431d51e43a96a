import type { Redis, RedisOptions } from 'ioredis';
import type { Dial } from './connection';
import { Link, type LinkSettings } from './link';
import { replicasKnownToSentinels } from './sentinels';
import type { Topology } from './topology';

/** One server, reached directly or through Sentinel. */
export class SingleServer implements Topology {
  readonly #link: Link;
  #dials = 0;

  constructor(redis: Redis, settings: LinkSettings) {
    const dial: Dial = (options) =>
      redis.duplicate({
        ...options,
        // A database chosen with select() is not among the client's options.
        db: redis.condition?.select ?? redis.options.db,
        sentinels: this.#rotate(redis.options.sentinels),
      });
    const askSentinels = (): Promise<number> => replicasKnownToSentinels(redis, settings.stallMs);
    this.#link = new Link(dial, settings, redis.options.sentinels ? askSentinels : undefined);
  }

  link(): Link {
    return this.#link;
  }

  links(): Link[] {
    return [this.#link];
  }

  async discover(): Promise<void> {}

  doubt(): void {}

  close(): void {
    this.#link.close();
  }

  /** A Sentinel that is frozen or out of date must not be the first one asked every time. */
  #rotate(sentinels: RedisOptions['sentinels']): RedisOptions['sentinels'] {
    if (!sentinels) return sentinels;
    const first = this.#dials++ % sentinels.length;
    return [...sentinels.slice(first), ...sentinels.slice(0, first)];
  }
}
