// One of the two stores under comparison, behind requests whose answers can be compared:
// tickets go by number, tokens by their order, and time left by whole minutes.
import { SHARED, type Mode } from '../../src/modes';
import {
  promised,
  type Busy,
  type Grant,
  type IfBusy,
  type Queued,
  type Renewal,
  type Store,
  type StoreListener,
  type Ticket,
} from '../../src/stores/store';

export const MINUTE = 60_000;

/** Ends on a half minute. Time passes in whole ones, so the real time that a test takes decides nothing. */
export const leaseOf = (minutes: number) => minutes && minutes * MINUTE - MINUTE / 2;

const minutesLeft = (ms: number) => Math.ceil(ms / MINUTE);
const withoutClient = (id: string) => id.replace(/^.*:/, '');

/** Calling it again sends the very same request. */
export type Request = () => Promise<unknown>;

export class Side {
  /** The tickets that the store has sent notices about. */
  grants: string[] = [];
  forcedOut: string[] = [];
  #name = '';
  #tickets: Ticket[] = [];
  #tokens = new Map<string, number>();
  #downgraded = new Set<number>();
  #highestToken = 0;
  #unclaimed: [Ticket, Grant][] = [];
  readonly stores: Store[];

  /** @param open Gives the stores of the clients `c0`, `c1`, and so on. */
  constructor(
    open: (listener: StoreListener) => Store[],
    readonly passTime: (name: string, ms: number) => unknown,
  ) {
    this.stores = open({
      granted: (name, id, grant) => {
        if (name !== this.#name) return;
        this.grants.push(withoutClient(id));
        this.#tokens.set(id, grant.token);
        if (grant.standing !== 'full') this.#unclaimed.push([this.#tickets.find((t) => t.id === id)!, grant]);
      },
      forced: (id) => this.forcedOut.push(withoutClient(id)),
      wake: () => {},
      resync: () => {},
      warn: (_code, message) => process.emitWarning(message),
    });
  }

  get ticketCount() {
    return this.#tickets.length;
  }

  begin(name: string) {
    this.#name = name;
    this.#tickets = [];
    this.#tokens.clear();
    this.#downgraded.clear();
    this.grants = [];
    this.forcedOut = [];
  }

  pass(minutes: number) {
    return this.passTime(this.#name, minutes * MINUTE);
  }

  acquire(client: number, mode: Mode, minutes: number, ifBusy: IfBusy): Request {
    const id = `c${client % this.stores.length}:${this.#tickets.length}`;
    this.#tickets.push({ id, name: this.#name, mode, leaseMs: leaseOf(minutes) });
    return this.#ask(this.#tickets.length - 1, ifBusy, undefined);
  }

  heartbeat(number: number): Request {
    return this.#ask(number, 'heartbeat', this.#tickets[number].rank);
  }

  renew(number: number, minutes: number, count: number, downgrade: boolean): Request {
    const held = this.#tickets[number];
    const token = this.#tokens.get(held.id);
    if (downgrade && token && held.mode.kind === 'exclusive') this.#downgraded.add(number);
    const ticket = this.#asHeld(number);
    return () => this.#renew(ticket, { token: token ?? 1, leaseMs: leaseOf(minutes), count });
  }

  /** Without `withToken` it is a cancellation, which may find the ticket granted. */
  release(number: number, withToken: boolean, keepMinutes: number): Request {
    const ticket = this.#asHeld(number);
    const token = withToken ? this.#tokens.get(ticket.id) : undefined;
    const keepMs = token && ticket.mode.kind === 'exclusive' ? leaseOf(keepMinutes) : 0;
    return async () => {
      const answer = await promised<true | Busy>((reply) =>
        this.#storeOf(ticket).release(ticket, { token, keepMs: keepMs || undefined }, reply),
      );
      return answer === true || { waiting: answer.waiting, hasHolder: Boolean(answer.holder) };
    };
  }

  async force(): Promise<Request> {
    const [store] = this.stores;
    const name = this.#name;
    const status = await store.status(name);
    return async () => {
      if (status) await store.forceRelease(name, status.horizon);
    };
  }

  /** A grant pushed to another client is short until that client renews it. */
  async claimGrants() {
    for (const [ticket, { token }] of this.#unclaimed.splice(0)) {
      await this.#renew(ticket, { token, leaseMs: ticket.leaseMs, count: 1 });
    }
  }

  async state() {
    const [store] = this.stores;
    const [{ holders, waiters }, status] = await Promise.all([
      store.inspect(this.#name),
      store.status(this.#name),
    ]);
    return {
      status: status && {
        kind: status.mode.kind,
        used: status.used,
        minutes: minutesLeft(status.leaseLeftMs),
      },
      holders: holders
        .toSorted((a, b) => a.token! - b.token!)
        .map(({ id, mode, permits, count, leaseLeftMs }) => ({
          id: withoutClient(id),
          mode,
          permits,
          count,
          minutes: minutesLeft(leaseLeftMs),
        })),
      waiters: waiters.map(({ id, mode, permits }) => ({ id: withoutClient(id), mode, permits })),
    };
  }

  #asHeld(number: number): Ticket {
    const ticket = this.#tickets[number];
    return this.#downgraded.has(number) ? { ...ticket, mode: SHARED } : ticket;
  }

  #storeOf({ id }: Ticket) {
    return this.stores[Number(id[1])];
  }

  #renew(ticket: Ticket, renewal: Renewal) {
    return promised<boolean>((reply) => this.#storeOf(ticket).renew(ticket, renewal, reply));
  }

  #ask(number: number, ifBusy: IfBusy, rank: string | undefined): Request {
    const ticket = { ...this.#tickets[number], rank };
    return async () => {
      const answer = await promised<Grant | Queued | Busy>((reply) =>
        this.#storeOf(ticket).acquire({ ...ticket }, ifBusy, reply),
      );
      if (answer.type === 'busy') return { waiting: answer.waiting, hasHolder: Boolean(answer.holder) };
      if (answer.type === 'queued') {
        this.#tickets[number].rank = answer.rank;
        return 'queued';
      }
      const isNew = answer.token !== this.#tokens.get(ticket.id);
      if (isNew) expect(answer.token).toBeGreaterThan(this.#highestToken);
      this.#highestToken = Math.max(this.#highestToken, answer.token);
      this.#tokens.set(ticket.id, answer.token);
      return 'granted';
    };
  }
}
