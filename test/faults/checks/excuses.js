// When a fault or a pause had which effect on a worker (see faults.js).
const { WATCHDOG_MS } = require('../resources');

/** A client that is back still has to ask for its places, and to renew. */
const CATCH_UP_MS = 250;

class Excuses {
  #spans = new Map();

  constructor(faults, workers) {
    for (const worker of workers) {
      const own = faults.filter(({ place }) => place === undefined || place === worker.place);
      // A paused waiter loses its turn only by letting a grant run out.
      const stalls = worker.stalls.map(({ from, to }) => ({
        from,
        to,
        effects: to - from > WATCHDOG_MS / 2 ? ['pause', 'absence'] : ['pause'],
      }));
      // Only those of its lifetime, which keeps the search short.
      const inLife = ({ from, to }) =>
        to + CATCH_UP_MS >= worker.bornAt && from <= worker.lastSeenAt + 10_000;
      this.#spans.set(worker, [...own.filter(inLife), ...stalls]);
    }
  }

  /** Whether `effect` was on the worker at any time between `from` and `to`. */
  has(effect, worker, from, to) {
    const graceMs = effect === 'amnesia' ? 0 : CATCH_UP_MS;
    return this.#spans
      .get(worker)
      .some((span) => span.from < to && span.to + graceMs >= from && span.effects.includes(effect));
  }
}

module.exports = { Excuses };
