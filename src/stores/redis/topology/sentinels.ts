import { lookup } from 'node:dns/promises';
import { Redis, type RedisOptions, type SentinelAddress } from 'ioredis';
import type { Connection, Dial } from '../connection/connection';
import { isReply } from '../connection/failures';
import { sentinelsOf } from '../connection/ioredis-internals';
import { askOnce, isCarried, throughNat, type Address, type Voters } from '../safety/replication/peers';

const STALL_MS = 500;
// Sentinels ping each other every second.
const IN_TOUCH_MS = 2000;

type Sentinel = Partial<SentinelAddress>;
type Ask = <T>(subcommand: string) => Promise<T>;

/** Sentinel describes a server as a flat list of names and values. */
const fieldOf = (fields: string[], name: string): string => fields[fields.indexOf(name) + 1]!;

/** One Sentinel may have several addresses, but no two have the same peers. */
const identityBy = (peers: string[][]): string => String(peers.map((peer) => fieldOf(peer, 'runid')).sort());

/**
 * Gives the test of whether a server has answered a Sentinel's pings lately, and after `since`. Call it before
 * asking, or an answer that is read late would look fresher than it is.
 */
function answeredAfter(since: number): (server: string[]) => boolean {
  const limitMs = Math.min(performance.now() - since, IN_TOUCH_MS);
  return (server) => Number(fieldOf(server, 'last-ok-ping-reply')) < limitMs;
}

async function leadsTo({ host, port }: Address, { redis: { stream } }: Connection): Promise<boolean> {
  if (Number(port) !== stream.remotePort) return false;
  return (await lookup(host, { all: true })).some(({ address }) => address === stream.remoteAddress);
}

/** The Sentinels of the application's client. */
export class Sentinels implements Voters {
  readonly name = 'the Sentinels';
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

  async replicas(): Promise<Address[] | undefined> {
    const lists = this.#addresses().map((sentinel) =>
      this.#ask(sentinel, (ask) => ask<string[][]>('SLAVES')),
    );
    const replicas = await Promise.any(lists).catch(({ errors }: { errors: Error[] }) => {
      // An ACL may keep this from us. The primary's own list is then all there is.
      if (!errors.some(isReply)) throw errors[0];
    });
    return replicas?.map((fields) => ({
      host: fieldOf(fields, 'ip'),
      port: Number(fieldOf(fields, 'port')),
    }));
  }

  /** Asks only what ioredis asks to find the primary. */
  standBy(primary: Connection, since: number): Promise<boolean> {
    const { natMap, sentinels } = this.#redis.options;
    const hasAnswered = answeredAfter(since);
    const backers = new Set<unknown>();
    const votes = this.#addresses().map(async (sentinel) => {
      const [[host, port], peers] = await this.#ask(sentinel, (ask) =>
        Promise.all([
          ask<[string, string]>('GET-MASTER-ADDR-BY-NAME'),
          ask<string[][]>('SENTINELS').catch(() => {}),
        ]),
      );
      if (!(await leadsTo(throughNat({ host, port: Number(port) }, natMap), primary))) return false;
      if (!peers) return backers.add(sentinel).size > sentinels!.length / 2;
      backers.add(identityBy(peers));
      // The client may reach only one Sentinel. Those in touch with it count too,
      // since they would tell it of a failover.
      const inTouch = peers.filter(hasAnswered);
      return Math.max(backers.size, 1 + inTouch.length) > (1 + peers.length) / 2;
    });
    return isCarried(votes);
  }

  hearPrimary(since: number): Promise<boolean> {
    const hasAnswered = answeredAfter(since);
    const hearers = new Set<string>();
    const votes = this.#addresses().map(async (sentinel) => {
      const [primary, peers] = await this.#ask(sentinel, (ask) =>
        Promise.all([ask<string[]>('MASTER'), ask<string[][]>('SENTINELS')]),
      );
      if (hasAnswered(primary)) hearers.add(identityBy(peers));
      return 1 + peers.length - hearers.size < Number(fieldOf(primary, 'quorum'));
    });
    return isCarried(votes);
  }

  /** The listed ones take turns at the head, since one may be frozen or out of date. The others may be out of reach. */
  #addresses(): Sentinel[] {
    const listed = this.#redis.options.sentinels!;
    const first = (this.#dials - 1) % listed.length;
    const all = [
      ...listed.slice(first),
      ...listed.slice(0, first),
      ...sentinelsOf(this.#redis),
      ...sentinelsOf(this.#lastClient),
    ];
    return [...new Map(all.map((address) => [`${address.host}:${address.port ?? 26379}`, address])).values()];
  }

  #ask<T>({ host, port = 26379 }: Sentinel, questions: (ask: Ask) => Promise<T>): Promise<T> {
    const { name = '', sentinelUsername, sentinelPassword, sentinelTLS } = this.#redis.options;
    const dial: Dial = (options) => ({
      redis: this.#redis.duplicate({ ...options, sentinels: undefined, host, port, tls: sentinelTLS }),
      logins: [{ username: sentinelUsername, password: sentinelPassword }],
      db: 0,
    });
    return askOnce(dial, STALL_MS, (redis) =>
      questions((what) => redis.call('SENTINEL', what, name) as never),
    );
  }
}
