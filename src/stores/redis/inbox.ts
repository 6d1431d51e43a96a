import { RESERVED_PREFIX } from '../../options';
import { backgroundTimeout } from '../../timers';
import { HEARTBEAT_MS, RELAY_TURNS, type StoreClient } from '../store';
import { isReply } from './failures';
import type { Keys } from './keys';
import { Subscriber } from './subscriber';
import type { Topology } from './topology';
import { decodeNotice, type WireNotice } from './wire';

/** The client's one channel. Passes the notices from there, and those that ride on replies, to its listener. */
export class Inbox {
  #subscriber: Subscriber | undefined;
  #dials = 0;
  #pingedAt = 0;
  #closed = false;

  constructor(
    private readonly client: StoreClient,
    private readonly topology: Topology,
    private readonly keys: Keys,
    private readonly stallMs: number,
    private readonly resume: (name: string) => void,
  ) {}

  /**
   * Subscribes, once a server is known. Requests do not wait for that: the script sees whether a waiter
   * listens, and `resync` makes up for what was missed.
   */
  open(): void {
    if (this.#subscriber || this.#closed || this.topology.links().length === 0) return;
    this.#pingedAt = performance.now();
    this.#dials = Math.floor(Math.random() * 1000);
    this.#subscriber = new Subscriber(
      // In Cluster any node will do, since messages reach them all.
      (options) => {
        const links = this.topology.links();
        return links[this.#dials++ % links.length]!.dial(options);
      },
      this.stallMs,
      {
        subscribe: async (connection) => {
          try {
            await connection.answer(connection.redis.subscribe(this.keys.channelPrefix + this.client.id));
          } catch (error) {
            if (!isReply(error as Error) || !/NOPERM|unknown command/.test((error as Error).message))
              throw error;
            this.#warnOfMissingRight();
            return this.close();
          }
          this.client.listener.resync();
        },
        receive: (_channel, message) => this.#receive(message),
      },
    );
  }

  /** Pings the subscriber, since a connection that died silently is noticed only when something is sent on it. */
  probe(now: number): void {
    if (now - this.#pingedAt < HEARTBEAT_MS * 0.9) return;
    this.#pingedAt = now;
    void this.#subscriber?.send((redis) => redis.ping());
  }

  /** @param confirmed Whether a grant can be used without waiting for a replica to confirm it. */
  deliver(notice: WireNotice, confirmed: boolean): void {
    const { listener } = this.client;
    const name = this.keys.nameOf(notice[1]);
    switch (notice[0]) {
      case 'granted':
        return listener.granted(name, notice[2], {
          type: 'granted',
          token: Number(notice[3]),
          turns: RELAY_TURNS,
          expiresAt: Number(notice[4]),
          standing: !confirmed ? 'unconfirmed' : notice[5] ? 'full' : 'short',
        });
      case 'evicted':
        return listener.evicted(notice[2], Number(notice[3]));
      case 'wake':
        return listener.wake(name, notice[2]);
      case 'unsettled':
        return notice[2]
          ? void backgroundTimeout(() => this.#closed || this.resume(name), notice[2] + 1)
          : this.resume(name);
      case 'mute':
        return this.#warnOfMissingRight();
    }
  }

  #warnOfMissingRight(): void {
    this.client.listener.warn(
      'NO_CHANNEL_ACCESS',
      'This Redis user may not use the channels of the locks, so waiters are woken only by their heartbeat, ' +
        `up to ${HEARTBEAT_MS} ms late. Add the ACL rights &${this.keys.scanPattern(`${RESERVED_PREFIX}*`)} +subscribe +publish.`,
    );
  }

  close(): void {
    this.#closed = true;
    this.#subscriber?.close();
  }

  #receive(message: string): void {
    const notice = decodeNotice(message, this.keys.lock(''), this.client.id);
    if (!notice) return;
    this.deliver(
      notice,
      this.topology.link(this.keys.slot(this.keys.nameOf(notice[1])))?.grantsStand ?? false,
    );
  }
}
