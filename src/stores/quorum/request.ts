import { backgroundTimeout, soon } from '../../timers';
import {
  HEARTBEAT_MS,
  type Busy,
  type Grant,
  type Release,
  type Renewal,
  type Reply,
  type Ticket,
} from '../store';
import { Attempt } from './attempt';
import { NO_DETAILS, type Answer } from './claim';
import { majorityOf, Poll } from './poll';
import type { Proposer } from './proposer';
import type { Server } from './server';

/** One ticket's way to a majority, in as many attempts as that takes. */
export class Request {
  attempt: Attempt | undefined;
  grant: Grant | undefined;
  #attempts = 0;
  #splits = 0;
  /** The holders that refused it. One that is met twice is no rival of a split vote. */
  #met: (string | undefined)[] = [];
  #released = false;

  constructor(
    private readonly ticket: Ticket,
    private readonly servers: Server[],
    private readonly proposer: Proposer,
  ) {}

  ask(ifBusy: 'fail' | 'watch', reply: Reply<Answer>): void {
    if (this.#released) return reply.resolve(NO_DETAILS);
    const startedAt = performance.now();
    const { id, name, mode, leaseMs, holding, followed } = this.ticket;
    // A relay needs tokens reserved, which takes the second round trip anyway.
    const proposal = followed ? undefined : this.proposer.next();
    const ticket = { id: `${id}.${this.#attempts++}`, name, mode, leaseMs, holding, proposal };
    this.attempt?.abandon();
    const attempt = (this.attempt = new Attempt(this.servers, ticket));
    let isRefused = false;

    const reject = (error: Error): void => (attempt.abandon(), reply.reject(error));
    const agreed = (grant: Grant | undefined): void => {
      if (!(this.grant = grant)) attempt.abandon();
      reply.resolve(grant ?? { ...NO_DETAILS, wakeMs: 0 });
    };
    const resolve = ({ answers, carried }: Poll<Answer>): void => {
      if (carried) return attempt.agree(answers.filter(isGrant), this.proposer, { resolve: agreed, reject });
      isRefused = true;
      // The claims that were refused stay, to be woken.
      for (const claim of attempt.claims) if (claim.token) claim.release();
      const refusals = answers.filter((answer) => answer.type === 'busy');
      if (this.#isHeld(refusals, answers.length)) return reply.resolve(refusals[0]!);
      // Grows with each split vote, so that rivals fall out of step and a blocked majority is not hammered.
      const longestMs = Math.max(performance.now() - startedAt, 2) * 2 ** this.#splits;
      const wakeMs = Math.random() * Math.min(longestMs, HEARTBEAT_MS);
      if (ifBusy === 'watch') reply.resolve({ ...NO_DETAILS, wakeMs });
      // Tries that split the vote would all fail with the lock free, so they go again.
      else backgroundTimeout(() => this.ask(ifBusy, reply), wakeMs);
    };
    const poll = new Poll(this.servers.length, { resolve, reject }, isGrant);
    for (const claim of attempt.claims)
      claim.acquire(ifBusy, {
        resolve: (answer) => (isRefused && claim.token ? claim.release() : poll.resolve(answer)),
        reject: (error) => poll.reject(error),
      });
  }

  async renew(renewal: Renewal): Promise<boolean> {
    if (!this.attempt) return false;
    this.attempt.ticket.mode = this.ticket.mode;
    return this.attempt.renew(renewal);
  }

  release(release: Release, reply: Reply<true | Busy>): void {
    this.#released = true;
    if (this.attempt) this.attempt.release(release, this.grant !== undefined, reply);
    else soon(() => reply.resolve(NO_DETAILS));
  }

  #isHeld(refusals: Busy[], answers: number): boolean {
    const holders = refusals.map(({ holder }) => holder?.id);
    const isHeld =
      holders.length === answers ||
      holders.filter((id) => id && id === holders[0]).length >= majorityOf(this.servers.length) ||
      holders.some((id) => id && this.#met.includes(id));
    this.#met = isHeld ? [] : [...this.#met, ...holders];
    this.#splits = isHeld ? 0 : this.#splits + 1;
    return isHeld;
  }
}

function isGrant(answer: Answer): answer is Grant {
  return answer.type === 'granted';
}
