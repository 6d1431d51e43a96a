import { Redis, type RedisOptions, type SentinelAddress } from 'ioredis';
import { Connection } from './connection';

type Address = Partial<SentinelAddress>;

/** The Sentinels that a client was given or has since been told of, which ioredis keeps private. */
function knownTo(redis: Redis | undefined): Address[] {
  const client = redis as { connector?: { sentinelIterator?: { sentinels: Address[] } } } | undefined;
  return client?.connector?.sentinelIterator?.sentinels ?? [];
}

/** The Sentinels of the application's client. */
export class Sentinels {
  readonly #redis: Redis;
  #lastClient: Redis | undefined;
  #dials = 0;

  constructor(redis: Redis) {
    this.#redis = redis;
  }

  clientOfPrimary(options: RedisOptions): Redis {
    this.#dials++;
    return (this.#lastClient = new Redis({
      ...this.#redis.options,
      ...options,
      sentinels: this.#addresses(),
    }));
  }

  /**
   * How many live replicas the Sentinels know of. A primary that has just been replaced no longer counts its
   * successor, while a Sentinel that has not heard of the change still does.
   */
  countReplicas(stallMs: number): Promise<number> {
    // An ACL may keep this from us. The primary's own count is then all there is.
    return Promise.any(this.#addresses().map((address) => this.#askForReplicas(address, stallMs))).catch(
      () => 0,
    );
  }

  /** The listed ones take turns at the head, since one may be frozen or out of date. The others may be out of reach. */
  #addresses(): Address[] {
    const listed = this.#redis.options.sentinels!;
    const first = (this.#dials - 1) % listed.length;
    const all = [
      ...listed.slice(first),
      ...listed.slice(0, first),
      ...knownTo(this.#redis),
      ...knownTo(this.#lastClient),
    ];
    return [...new Map(all.map((address) => [`${address.host}:${address.port ?? 26379}`, address])).values()];
  }

  async #askForReplicas({ host, port = 26379 }: Address, stallMs: number): Promise<number> {
    const { name = '', sentinelUsername, sentinelPassword, sentinelTLS } = this.#redis.options;
    const connection = new Connection(
      (options) => ({
        redis: this.#redis.duplicate({ ...options, sentinels: undefined, host, port, tls: sentinelTLS }),
        logins: [{ username: sentinelUsername, password: sentinelPassword }],
        db: 0,
      }),
      stallMs,
      () => {},
    );
    try {
      await connection.ready;
      const replicas = (await connection.answer(
        connection.redis.call('SENTINEL', 'SLAVES', name),
      )) as string[][];
      const live = replicas.filter(
        (fields) => !/down|disconnected/.test(fields[fields.indexOf('flags') + 1]!),
      );
      // Right after a failover none is connected yet, and the primary at hand may be the old one.
      return Math.max(live.length, Math.min(replicas.length, 1));
    } finally {
      connection.end();
    }
  }
}
