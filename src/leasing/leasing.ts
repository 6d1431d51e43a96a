import { randomBytes } from 'node:crypto';
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Node } from 'yallist';
import { LockClosedError } from '../errors';
import type { Warn } from '../events';
import { EXCLUSIVE, type Mode } from '../modes';
import {
  forward,
  HEARTBEAT_MS,
  type Busy,
  type Store,
  type StoreClient,
  type StoreListener,
  type Ticket,
} from '../stores/store';
import { atMost, backgroundInterval, soon, whileMoving } from '../timers';
import { Activity } from './activity';
import { Clock } from './clock';
import type { Lease } from './lease';
import { Line } from './line';
import { Registry } from './registry';
import { Retrier } from './retrier';
import { Wait, type Applicant } from './wait';
import { Watchdog } from './watchdog';

/** NaN for the id of a name that `once` keeps, which is no longer its ticket's. */
function sequenceOf(id: string): number {
  return parseInt(/:(\w+)$/.exec(id)?.[1] ?? '', 36);
}

export interface LeasingOptions {
  readonly watchdogMs: number;
  readonly unavailableMs: number;
  readonly label: string | undefined;
  readonly warn: Warn;
}

/** One client's tickets: turns a store's answers and notices into waits and leases. */
export class Leasing {
  readonly id = randomBytes(9).toString('base64url');
  readonly store: Store;
  readonly watchdogMs: number;
  readonly unavailableMs: number;
  readonly warn: Warn;
  readonly retrier = new Retrier();
  readonly clock: Clock;
  readonly activity: Activity;
  readonly watchdog: Watchdog;
  readonly #waits = new Registry<Wait>();
  readonly #lines = new Map<string, Line>();
  /** By name, the leases that may serve further local callers. */
  readonly #relays = new Map<string, Lease>();
  readonly #heartbeat: NodeJS.Timeout;
  #sequence = 1;
  #state: 'open' | 'draining' | 'closed' = 'open';

  constructor(openStore: (client: StoreClient) => Store, options: LeasingOptions) {
    this.watchdogMs = options.watchdogMs;
    this.unavailableMs = options.unavailableMs;
    this.warn = options.warn;
    this.store = openStore({ id: this.id, label: options.label, listener: this.#listener() });
    this.clock = new Clock(!this.store.inProcess);
    this.activity = new Activity();
    this.watchdog = new Watchdog(options.watchdogMs);
    this.#heartbeat = backgroundInterval(() => this.#beat(), HEARTBEAT_MS);
  }

  acquire(name: string, mode: Mode, applicant: Applicant): void {
    if (this.#state !== 'open') throw new LockClosedError(name);
    applicant.patience.signal?.throwIfAborted();
    const sequence = this.#sequence++;
    const id = `${this.id}:${sequence.toString(36)}`;
    const leaseMs = applicant.leaseMs ?? this.watchdogMs;
    const wait = new Wait(
      this,
      { id, name, mode, leaseMs, rank: undefined, holding: undefined },
      sequence,
      applicant,
    );
    this.#waits.add(wait);
    this.activity.begin();
    // During a relay the lock is ours anyway, and a request now would only slow the holder's own.
    wait.ask(applicant.relays && this.#relays.get(name)?.canRelay());
  }

  /** Repeats a request that needs no ticket until it is answered. */
  query<T>(name: string, attempt: (store: Store) => Promise<T>): Promise<T> {
    if (this.#state === 'closed') return Promise.reject(new LockClosedError(name));
    this.activity.begin();
    return new Promise<T>((answered, failed) => {
      this.retrier.start({
        name,
        limitMs: this.unavailableMs,
        attempt: (reply) => forward(attempt(this.store), reply),
        answered,
        failed,
      });
    }).finally(() => this.activity.end());
  }

  /** Releases a ticket that nobody wants any more. The store itself repeats this if it fails. */
  discard(ticket: Ticket, relayed = false): Promise<true | Busy | Error> {
    return new Promise((resolve) => this.store.release(ticket, { relayed }, { resolve, reject: resolve }));
  }

  lineOf(name: string): Line {
    let line = this.#lines.get(name);
    if (!line) this.#lines.set(name, (line = new Line()));
    return line;
  }

  /** @param askNext Whether the wait leaves with a question open, which the next in line takes over. */
  dismiss(wait: Wait, place: Node<Wait> | undefined, askNext: boolean): void {
    const { ticket } = wait;
    this.#waits.delete(wait);
    if (!place) return;
    const line = this.lineOf(ticket.name);
    line.leave(place);
    if (!line.head) this.#lines.delete(ticket.name);
    // Put off, in case the whole line is being cancelled.
    else if (askNext) soon(() => line.wake(0));
  }

  openRelay(lease: Lease): void {
    lease.relayBefore = this.#sequence;
    this.#relays.set(lease.ticket.name, lease);
  }

  /** The local caller to pass a lease to, if one was already waiting when it was granted. */
  nextRider(lease: Lease): Wait | undefined {
    const next = this.#lines.get(lease.ticket.name)?.head;
    return next?.mayRide(lease.relayBefore) && lease.canRelay() ? next : undefined;
  }

  forget(lease: Lease): void {
    const { name } = lease.ticket;
    this.watchdog.leases.delete(lease);
    if (this.#relays.size > 0 && this.#relays.get(name) === lease) this.#relays.delete(name);
  }

  async close(drainMs: number): Promise<void> {
    this.#state = 'draining';
    for (const wait of this.#waits.toArray()) wait.cancel(new LockClosedError(wait.ticket.name));
    await atMost(drainMs, this.activity.idle());

    const running = this.watchdog.leases.toArray();
    for (const lease of running) lease.lose('closed');
    // Their bodies get a turn to see the signal before anybody else can enter.
    if (running.length > 0) await nextTurn();
    for (const { ticket } of running) void this.discard(ticket);
    await whileMoving(this.activity.idle(), () => this.activity.count);

    this.#state = 'closed';
    this.retrier.failAll((name) => new LockClosedError(name));
    clearInterval(this.#heartbeat);
    this.watchdog.stop();
    this.activity.stop();
    await this.store.close();
  }

  #beat(): void {
    for (const line of this.#lines.values()) line.wake(0);
  }

  #listener(): StoreListener {
    return {
      granted: (name, id, grant) => {
        const wait = this.#waits.get(sequenceOf(id));
        if (wait) wait.offer(grant);
        // Nobody would ever release a grant to a ticket that has ended.
        else if (!this.watchdog.leases.get(sequenceOf(id)))
          void this.discard({ id, name, mode: EXCLUSIVE, leaseMs: this.watchdogMs });
      },
      evicted: (id, token) => {
        this.#waits.get(sequenceOf(id))?.evict(token);
        this.watchdog.leases.get(sequenceOf(id))?.evict(token);
      },
      wake: (name, ms) => this.#lines.get(name)?.wake(ms),
      resync: () => {
        for (const wait of this.#waits.toArray()) wait.resync();
        this.#beat();
        this.watchdog.checkAll();
      },
      warn: this.warn,
    };
  }
}
