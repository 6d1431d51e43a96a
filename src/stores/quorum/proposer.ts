/**
 * Proposes tokens that follow the slowest server's clock from a little behind. A server takes one that is above
 * its counter and not ahead of its clock. If a majority does, they agree without a second round trip.
 */
export class Proposer {
  #offset = -Infinity;
  #last = 0;

  /** `undefined` until the servers' time is known. */
  next(): number | undefined {
    if (this.#offset === -Infinity) return undefined;
    return (this.#last = Math.max(this.#last + 1, Math.floor(this.#offset + performance.now() * 1000)));
  }

  /** @param token The least that the servers have just chosen themselves. */
  learn(token: number): void {
    this.#offset = token - performance.now() * 1000;
    this.#last = 0;
  }
}
