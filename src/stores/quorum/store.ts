import { setTimeout as sleep } from 'node:timers/promises';
import type { LockState } from '../../state';
import { soon } from '../../timers';
import {
  HEARTBEAT_MS,
  RELAY_TURNS,
  forward,
  type Busy,
  type Grant,
  type IfBusy,
  type Queued,
  type Release,
  type Renewal,
  type Reply,
  type Status,
  type Store,
  type StoreClient,
  type StoreListener,
  type Ticket,
} from '../store';
import { mergeStates, mergeStatuses, ticketIdOf } from './merge';
import { askMajority, majorityOf, noMajority, poll } from './poll';
import { Proposer } from './proposer';
import { Seat } from './seat';
import { Server } from './server';

/** What the quorum knows of one ticket. */
interface Bid {
  /** Each attempt has its own id on the servers, so that a late undo cannot free the next one. */
  attempt?: Ticket;
  seats: Seat[];
  splits: number;
  /** How long to keep still after a split vote. */
  backOffMs: number;
  /** The holders that refused it. One that is met twice is no rival of a split vote. */
  readonly met: Set<string | undefined>;
  /** Set once a majority has granted it. */
  token?: number;
  /** Until when a majority is known to have it, on the monotonic clock. */
  safeUntil?: number;
  busy: Busy;
}

/** This client's tickets that want one name. */
interface Contest {
  readonly ids: Set<string>;
  wakes: number;
  /** Whether newcomers line up in this process. Readers need not, until one is refused or a writer comes. */
  crowded: boolean;
}

/**
 * Redlock: a hold counts while a majority of independent servers has it. They keep no common queue,
 * so waiters are woken when a server sees the lock come free, and try again.
 */
export class QuorumStore implements Store {
  readonly ordered = false;
  readonly #servers: Server[];
  readonly #majority: number;
  readonly #listener: StoreListener;
  readonly #bids = new Map<string, Bid>();
  readonly #contests = new Map<string, Contest>();
  readonly #proposer = new Proposer();
  #attempts = 0;

  constructor(members: ((client: StoreClient) => Store)[], client: StoreClient) {
    const { listener } = client;
    const onBehalf: StoreListener = {
      ...listener,
      evicted: (attemptId) => {
        const id = ticketIdOf(attemptId);
        const bid = this.#bids.get(id);
        if (bid?.attempt?.id === attemptId && bid.token !== undefined) listener.evicted(id, bid.token);
      },
      wake: (name, ms) => {
        const contest = this.#contests.get(name);
        if (contest) contest.wakes++;
        listener.wake(name, ms);
      },
    };
    this.#listener = listener;
    this.#servers = members.map((open) => new Server(open({ ...client, listener: onBehalf })));
    this.#majority = majorityOf(members.length);
  }

  acquire(ticket: Ticket, ifBusy: IfBusy, reply: Reply<Grant | Queued | Busy>): void {
    forward(this.#acquire(ticket, ifBusy), reply);
  }

  renew(ticket: Ticket, renewal: Renewal, reply: Reply<boolean>): void {
    forward(this.#renew(ticket, renewal), reply);
  }

  release(ticket: Ticket, release: Release, reply: Reply<true | Busy>): void {
    forward(this.#release(ticket, release, reply), reply);
  }

  forceRelease(name: string, horizon: number, from?: number): Promise<unknown> {
    return this.#askAll((store) => store.forceRelease(name, horizon, from));
  }

  async status(name: string): Promise<Status | undefined> {
    return mergeStatuses(await this.#askAll((store) => store.status(name)), this.#servers.length);
  }

  async inspect(name: string): Promise<LockState> {
    return mergeStates(await this.#askAll((store) => store.inspect(name)), this.#servers.length);
  }

  /** Every majority has every held lock on one of its servers. */
  async *names(pattern: string): AsyncIterable<string[]> {
    const scan = async (store: Store): Promise<string[][]> => {
      const pages: string[][] = [];
      for await (const page of store.names(pattern)) pages.push(page);
      return pages;
    };
    yield* (await this.#askAll(scan)).flat();
  }

  flush(): void {
    for (const { store } of this.#servers) store.flush();
  }

  async close(): Promise<void> {
    await Promise.all(this.#servers.map((server) => server.close()));
  }

  async #acquire(ticket: Ticket, ifBusy: IfBusy): Promise<Grant | Queued | Busy> {
    const bid = this.#bids.get(ticket.id) ?? {
      seats: [],
      splits: 0,
      backOffMs: 0,
      met: new Set(),
      busy: { type: 'busy', waiting: 0 },
    };
    this.#bids.set(ticket.id, bid);
    if (ifBusy === 'fail') return this.#try(ticket, bid);

    const contest = this.#contests.get(ticket.name) ?? { ids: new Set(), wakes: 0, crowded: false };
    this.#contests.set(ticket.name, contest);
    const isNew = !contest.ids.has(ticket.id);
    contest.ids.add(ticket.id);
    // Callers in one process would only split the vote among themselves.
    contest.crowded ||= ticket.mode.kind === 'exclusive';
    if (isNew && contest.crowded && contest.ids.size > 1) return { type: 'queued', wakeMs: HEARTBEAT_MS };

    const { wakes } = contest;
    const outcome = await this.#attempt(ticket, bid, 'watch');
    if (typeof outcome === 'object') {
      if (this.#leaveContest(ticket)) this.#wakeNext(ticket);
      return outcome;
    }
    contest.crowded = true;
    const mayBeFree = outcome === 'split' || contest.wakes !== wakes;
    return { type: 'queued', wakeMs: mayBeFree ? bid.backOffMs : (bid.busy.wakeMs ?? HEARTBEAT_MS) };
  }

  async #renew(ticket: Ticket, renewal: Renewal): Promise<boolean> {
    const bid = this.#bids.get(ticket.id);
    if (!bid?.attempt) return false;
    bid.attempt.mode = ticket.mode;
    const { safeUntil = 0 } = bid;
    const sentAt = performance.now();
    const ballots = bid.seats.map((seat) => seat.renew(renewal, safeUntil));
    const tally = await poll(ballots, (held) => held === true);
    if (tally.carried) {
      bid.safeUntil = Math.max(bid.safeUntil ?? 0, sentAt + renewal.leaseMs);
      for (const seat of bid.seats) seat.vouch();
      return true;
    }
    if (tally.answers.filter((held) => held === false).length > ballots.length - this.#majority) return false;
    throw noMajority(tally, ballots.length);
  }

  async #release(ticket: Ticket, release: Release, reply: Reply<never>): Promise<true | Busy> {
    const bid = this.#bids.get(ticket.id);
    this.#bids.delete(ticket.id);
    // During a relay the next in line could only be refused, so it is woken when the lease ends.
    if (this.#leaveContest(ticket) && !release.relayed) this.#wakeNext(ticket);
    if (!bid?.attempt) return bid?.busy ?? { type: 'busy', waiting: 0 };
    const failing = new Set<Seat>();
    const ballots = bid.seats.map((seat) =>
      seat.release(release, (error) => {
        if (failing.add(seat).size > bid.seats.length - this.#majority) reply.reject(error);
      }),
    );
    const tally = await askMajority(ballots, (answer) => answer === true);
    if (bid.token !== undefined && this.#contests.has(ticket.name)) this.#wakeNext(ticket);
    // The servers that have not answered yet may have had the hold.
    const denials = tally.answers.filter((answer) => answer !== true);
    return (bid.token !== undefined && denials.length <= ballots.length - this.#majority) || bid.busy;
  }

  /** Tries that split the vote would all fail with the lock free, so they go again. */
  async #try(ticket: Ticket, bid: Bid): Promise<Grant | Busy> {
    for (;;) {
      const outcome = await this.#attempt(ticket, bid, 'fail');
      if (typeof outcome === 'object') return outcome;
      if (outcome === 'split') await sleep(bid.backOffMs);
      if (outcome === 'busy' || !this.#bids.has(ticket.id)) break;
    }
    this.#bids.delete(ticket.id);
    return bid.busy;
  }

  async #attempt(ticket: Ticket, bid: Bid, ifBusy: 'fail' | 'watch'): Promise<Grant | 'busy' | 'split'> {
    const startedAt = performance.now();
    undo(bid.seats);
    const { name, mode, leaseMs, holding } = ticket;
    // A relay needs tokens reserved, which takes the second round trip anyway.
    const proposal = (this.#contests.get(name)?.ids.size ?? 0) > 1 ? undefined : this.#proposer.next();
    const attempt = (bid.attempt = {
      id: `${ticket.id}.${this.#attempts++}`,
      name,
      mode,
      leaseMs,
      holding,
      proposal,
    });
    const seats = (bid.seats = this.#servers.map((server) => new Seat(server, attempt)));
    try {
      const ballots = seats.map((seat) => seat.acquire(ifBusy));
      const { answers, carried } = await askMajority(ballots, ({ type }) => type === 'granted');
      if (carried)
        return await this.#ratify(
          ticket,
          bid,
          answers.filter((answer) => answer.type === 'granted'),
        );

      // The seats that were refused stay, to be woken.
      for (const [i, seat] of seats.entries())
        ballots[i]!.then(() => seat.holds && undo([seat])).catch(() => {});
      const refusals = answers.filter((answer) => answer.type === 'busy');
      bid.busy = refusals[0] ?? bid.busy;
      const sameHolder = refusals.filter(({ holder }) => holder && holder.id === bid.busy.holder?.id);
      const metAgain = refusals.some(({ holder }) => holder && bid.met.has(holder.id));
      const isHeld = sameHolder.length >= this.#majority || refusals.length === answers.length || metAgain;
      if (isHeld) bid.met.clear();
      else for (const { holder } of refusals) bid.met.add(holder?.id);
      bid.splits = isHeld ? 0 : bid.splits + 1;
      bid.backOffMs = jitter(bid.splits, performance.now() - startedAt);
      return isHeld ? 'busy' : 'split';
    } catch (error) {
      undo(seats);
      throw error;
    }
  }

  /** The token is the largest of the majority's. Once a majority knows it, every later one exceeds it. */
  async #ratify(ticket: Ticket, bid: Bid, grants: Grant[]): Promise<Grant | 'busy'> {
    const token = Math.max(...grants.map((grant) => grant.token));
    const expiresAt = Math.min(...grants.map((grant) => grant.expiresAt));
    // The servers that the token comes from count, however late they answered.
    bid.safeUntil = Math.max(expiresAt, performance.now());
    const isAgreed = grants.every((grant) => grant.token === bid.attempt!.proposal);
    if (!isAgreed) this.#proposer.learn(Math.min(...grants.map((grant) => grant.token)));
    if (!isAgreed && !(await this.#renew(ticket, { token, leaseMs: 0, count: 1, adopt: true }))) {
      undo(bid.seats);
      bid.busy = { type: 'busy', waiting: 0, wakeMs: 0 };
      return 'busy';
    }
    bid.token = token;
    return {
      type: 'granted',
      token,
      turns: isAgreed ? 1 : RELAY_TURNS,
      expiresAt,
      standing: grants.every((grant) => grant.standing === 'full') ? 'full' : 'unconfirmed',
    };
  }

  /** Returns whether it has left others behind. */
  #leaveContest({ id, name }: Ticket): boolean {
    const contest = this.#contests.get(name);
    if (!contest?.ids.delete(id)) return false;
    if (contest.ids.size === 0) this.#contests.delete(name);
    return contest.ids.size > 0;
  }

  /** The next in line has not asked the servers to wake it yet. */
  #wakeNext({ name }: Ticket): void {
    soon(() => this.#listener.wake(name, 0));
  }

  /** Hears every server that is not a straggler. */
  async #askAll<T>(request: (store: Store) => Promise<T>): Promise<T[]> {
    const ballots = this.#servers.map((server) =>
      server.ask<T>((store, reply) => forward(request(store), reply)),
    );
    return (await askMajority(ballots)).answers;
  }
}

/** A server's own store repeats a release that fails. */
function undo(seats: Seat[]): void {
  for (const seat of seats) seat.release({}).catch(() => {});
}

/** Grows with each split vote, so that rivals fall out of step and a blocked majority is not hammered. */
function jitter(splits: number, attemptMs: number): number {
  return splits === 0 ? 0 : Math.random() * Math.min(Math.max(attemptMs, 2) * 2 ** splits, HEARTBEAT_MS);
}
