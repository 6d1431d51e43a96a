import type { LockState } from '../../state';
import { soon } from '../../timers';
import type { MemberStore } from '../member';
import { forward, HEARTBEAT_MS, promised } from '../store';
import type { Busy, IfBusy, Release, Renewal, Reply, Status, Ticket } from '../store';
import type { Store, StoreClient, StoreListener } from '../store';
import { NO_DETAILS, type Answer } from './claim';
import { mergeStates, mergeStatuses, ticketIdOf } from './merge';
import { Poll } from './poll';
import { Proposer } from './proposer';
import { Request } from './request';
import { Server } from './server';

/** This client's tickets that want one name. */
interface Line {
  readonly ids: Set<string>;
  wakes: number;
  /** Whether newcomers wait in this process. Readers need not, until one is refused or a writer comes. */
  crowded: boolean;
}

/** Redlock: a hold counts while a majority of independent servers has it. */
export class QuorumStore implements Store {
  readonly ordered = false;
  readonly #servers: Server[];
  readonly #listener: StoreListener;
  readonly #requests = new Map<string, Request>();
  readonly #lines = new Map<string, Line>();
  readonly #proposer = new Proposer();

  constructor(members: ((client: StoreClient) => MemberStore)[], client: StoreClient) {
    const listener = (this.#listener = client.listener);
    const onBehalf: StoreListener = {
      ...listener,
      evicted: (attemptId) => {
        const id = ticketIdOf(attemptId);
        const { attempt, grant } = this.#requests.get(id) ?? {};
        if (grant && attempt?.ticket.id === attemptId) listener.evicted(id, grant.token);
      },
      wake: (name, ms) => {
        const line = this.#lines.get(name);
        if (line) line.wakes++;
        listener.wake(name, ms);
      },
    };
    this.#servers = members.map((open) => new Server(open({ ...client, listener: onBehalf })));
  }

  acquire(ticket: Ticket, ifBusy: IfBusy, reply: Reply<Answer>): void {
    const { id, name, mode } = ticket;
    const request = this.#requests.get(id) ?? new Request(ticket, this.#servers, this.#proposer);
    this.#requests.set(id, request);
    const reject = (error: Error): void => reply.reject(error);
    if (ifBusy === 'fail') {
      const resolve = (answer: Answer): void => {
        if (answer.type === 'busy') this.#requests.delete(id);
        reply.resolve(answer);
      };
      return request.ask('fail', { resolve, reject });
    }

    const line = this.#lines.get(name) ?? { ids: new Set(), wakes: 0, crowded: false };
    this.#lines.set(name, line);
    const isNew = !line.ids.has(id);
    line.ids.add(id);
    // Callers in one process would only split the vote among themselves.
    line.crowded ||= mode.kind === 'exclusive';
    if (isNew && line.crowded && line.ids.size > 1)
      return soon(() => reply.resolve({ type: 'queued', wakeMs: HEARTBEAT_MS }));
    if (line.ids.size > 1) ticket.followed = true;
    const { wakes } = line;
    const resolve = (answer: Answer): void => {
      if (answer.type === 'granted') {
        if (this.#leaveLine(ticket)) this.#wakeNext(ticket);
        return reply.resolve(answer);
      }
      line.crowded = true;
      reply.resolve({ type: 'queued', wakeMs: line.wakes === wakes ? (answer.wakeMs ?? HEARTBEAT_MS) : 0 });
    };
    request.ask('watch', { resolve, reject });
  }

  renew(ticket: Ticket, renewal: Renewal, reply: Reply<boolean>): void {
    forward(this.#requests.get(ticket.id)?.renew(renewal) ?? Promise.resolve(false), reply);
  }

  release(ticket: Ticket, release: Release, reply: Reply<true | Busy>): void {
    const request = this.#requests.get(ticket.id);
    this.#requests.delete(ticket.id);
    if (request) request.release(release, reply);
    else soon(() => reply.resolve(NO_DETAILS));
    if (this.#leaveLine(ticket) || (request?.grant && this.#lines.has(ticket.name))) this.#wakeNext(ticket);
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
    await Promise.all(this.#servers.map(({ store }) => store.close()));
  }

  /** Returns whether it has left others behind. */
  #leaveLine({ id, name }: Ticket): boolean {
    const line = this.#lines.get(name);
    if (!line?.ids.delete(id)) return false;
    if (line.ids.size === 0) this.#lines.delete(name);
    return line.ids.size > 0;
  }

  /** The next in line has not asked the servers to wake it yet. */
  #wakeNext({ name }: Ticket): void {
    soon(() => this.#listener.wake(name, 0));
  }

  /** Hears every server that is not a straggler. */
  async #askAll<T>(request: (store: Store) => Promise<T>): Promise<T[]> {
    const { answers } = await promised<Poll<T>>((outcome) => {
      const poll = new Poll(this.#servers.length, outcome);
      for (const server of this.#servers) server.ask((store, reply) => forward(request(store), reply), poll);
    });
    return answers;
  }
}
