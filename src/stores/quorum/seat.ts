import { StoreError, type Busy, type Grant, type Release, type Renewal, type Ticket } from '../store';
import type { Server } from './server';

/** One attempt's part on one server. */
export class Seat {
  readonly #server: Server;
  readonly #ticket: Ticket;
  /** The token under which the server has the hold: at first its own, then the one agreed on. */
  #token: number | undefined;
  #grantedAt = Infinity;
  #acquiring: Promise<Grant | Busy> | undefined;
  /** Whether the server may have anything of this ticket. */
  #touched = false;
  #lostIt = false;
  #released = false;

  constructor(server: Server, ticket: Ticket) {
    this.#server = server;
    this.#ticket = ticket;
  }

  get holds(): boolean {
    return this.#token !== undefined;
  }

  acquire(ifBusy: 'fail' | 'watch'): Promise<Grant | Busy> {
    return (this.#acquiring = this.#acquire(ifBusy));
  }

  /**
   * A server that lacks the hold is first asked for it, so that the hold can outlive another server.
   * Gives `undefined` if that is refused, and false if the server had the hold and lost it.
   *
   * @param safeUntil A server that was won after this proves nothing: another majority may have come and gone.
   */
  async renew(renewal: Renewal, safeUntil: number): Promise<boolean | undefined> {
    if (!this.holds && !this.#released) await (this.#acquiring ?? this.acquire('fail'));
    if (!this.holds || this.#released) return undefined;
    const adopt = renewal.adopt || renewal.token !== this.#token;
    const held = await this.#server.ask<boolean>((store, reply) =>
      store.renew(this.#ticket, { ...renewal, adopt }, reply),
    );
    this.#lostIt = !held;
    if (held) this.#token = renewal.token;
    return held && this.#grantedAt <= safeUntil;
  }

  /** After a majority has vouched for the hold, a server that lost it may be asked for it again. */
  vouch(): void {
    if (this.#lostIt) this.#token = undefined;
    this.#lostIt = false;
  }

  /** The server's own store repeats this until it is taken, and tells `onFailure` of each attempt that fails. */
  release(release: Release, onFailure?: (error: StoreError) => void): Promise<true | Busy> {
    const repeated = this.#released;
    this.#released = true;
    return new Promise((resolve, reject) => {
      const send = (): void => {
        if (repeated || !this.#touched) return resolve({ type: 'busy', waiting: 0 });
        this.#server.store.release(this.#ticket, this.holds ? { ...release, token: this.#token } : {}, {
          resolve,
          reject: (error) => (error instanceof StoreError ? onFailure?.(error) : reject(error)),
        });
      };
      if (this.#acquiring) this.#server.beforeClose(this.#acquiring.then(send, send));
      else send();
    });
  }

  async #acquire(ifBusy: 'fail' | 'watch'): Promise<Grant | Busy> {
    try {
      const answer = (await this.#server.ask((store, reply) =>
        store.acquire(this.#ticket, ifBusy, reply),
      )) as Grant | Busy;
      if (answer.type === 'granted') {
        this.#token = answer.token;
        this.#grantedAt = performance.now();
      }
      this.#touched ||= this.holds || ifBusy === 'watch';
      return answer;
    } catch (error) {
      this.#touched ||= error instanceof StoreError && error.mayRun;
      throw error;
    } finally {
      this.#acquiring = undefined;
    }
  }
}
