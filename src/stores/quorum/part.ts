import { soon } from '../../timers';
import { forward, IGNORE, mayHaveRun, promised } from '../store';
import type { Answer, Busy, Grant, IfBusy, Release, Renewal, Reply, Store, Ticket } from '../store';
import type { Server } from './server';

export const NO_DETAILS: Busy = { type: 'busy', waiting: 0 };
export const isGrant = (answer: Answer): answer is Grant => answer.type === 'granted';

/** What one attempt has on one server. */
export class AttemptPart {
  /** The token under which the server has the hold, if it does: at first its own, then the one agreed on. */
  token: number | undefined;
  released = false;
  #grantedAt = Infinity;
  /** The acquires that may have left something on the server, those under way included. */
  #traces = 0;
  #lostIt = false;
  #releaseRan = false;

  constructor(
    private readonly server: Server,
    private readonly ticket: Ticket,
  ) {}

  acquire(ifBusy: IfBusy, reply: Reply<Answer>): void {
    this.#askForHold((store, reply) => store.acquire(this.ticket, ifBusy, reply), reply);
  }

  /** Takes over an exported hold, in place of an acquire. */
  resume(fromId: string, grant: Grant, reply: Reply<Answer>): void {
    const move = async (store: Store): Promise<Answer> =>
      (await store.move(fromId, this.ticket, grant.token)) ? grant : NO_DETAILS;
    this.#askForHold((store, reply) => forward(move(store), reply), reply);
  }

  export(to: Ticket, token: number, reply: Reply<boolean>): void {
    this.server.ask((store, reply) => forward(store.move(this.ticket.id, to, token), reply), reply);
  }

  /**
   * A server that lacks the hold is first asked for it, so that the hold can outlive another server.
   * Gives `undefined` if that is refused, and false if the server had the hold and lost it.
   *
   * @param safeUntil A server that was won after this proves nothing: another majority may have come and gone.
   */
  async renew(renewal: Renewal, safeUntil: number): Promise<boolean | undefined> {
    if (!this.token && !this.released) await promised((reply) => this.acquire('fail', reply));
    if (!this.token || this.released) return undefined;
    const adopt = renewal.adopt || renewal.token !== this.token;
    const held = await promised<boolean>((reply) =>
      this.server.ask((store, reply) => store.renew(this.ticket, { ...renewal, adopt }, reply), reply),
    );
    this.#lostIt = !held;
    if (held) this.token = renewal.token;
    return held && this.#grantedAt <= safeUntil;
  }

  /** Call when a majority has confirmed the hold. If this server had lost it, the next renewal acquires it again. */
  vouch(): void {
    if (this.#lostIt) this.token = undefined;
    this.#lostIt = false;
  }

  /**
   * Does not wait for a pending acquire's answer, or a slow server would get the client's next acquire before this
   * release.
   */
  release(
    release: Release = { isNeedless: () => this.#traces === 0 },
    reply: Reply<true | Busy> = IGNORE,
  ): void {
    if (this.released || this.#traces === 0) soon(() => reply.resolve(NO_DETAILS));
    else
      this.server.store.release(this.ticket, release, {
        resolve: (answer) => ((this.#releaseRan = true), reply.resolve(answer)),
        reject: (error) => reply.reject(error),
      });
    this.released = true;
  }

  #askForHold(request: (store: Store, reply: Reply<Answer>) => void, reply: Reply<Answer>): void {
    this.#traces++;
    this.server.ask(request, {
      resolve: (answer) => {
        this.token = isGrant(answer) ? answer.token : undefined;
        this.#grantedAt = performance.now();
        this.#answered(answer.type !== 'busy');
        reply.resolve(answer);
      },
      reject: (error) => {
        this.#answered(mayHaveRun(error));
        reply.reject(error);
      },
    });
  }

  #answered(leftTrace: boolean): void {
    if (!leftTrace) this.#traces--;
    // The release has overtaken this acquire.
    else if (this.#releaseRan) this.server.store.release(this.ticket, {}, IGNORE);
  }
}
