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
        kind: 'a paused waiter',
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

  /** The fault that had `effect` on the worker at any time between `from` and `to`, if any. */
  find(effect, worker, from, to) {
    return this.#spans
      .get(worker)
      .find((span) => span.from < to && span.to + CATCH_UP_MS >= from && span.effects.includes(effect));
  }

  has(effect, worker, from, to) {
    return this.find(effect, worker, from, to) !== undefined;
  }

  /**
   * Names the two faults that together excuse an overlap of `hold` with one of `rivals`, if any. There is one
   * such pair: a server forgot the hold, and the rival's process started meanwhile. That process cannot tell
   * a restart from a first boot, and may get there before any client that can.
   */
  coincidenceFor(hold, rivals) {
    const startedIn = ({ from, to }, { worker, enteredAt }) =>
      worker !== hold.worker &&
      from - CATCH_UP_MS < worker.bornAt &&
      worker.bornAt < to &&
      from < enteredAt &&
      enteredAt < to + WATCHDOG_MS;
    const fault = this.#spans
      .get(hold.worker)
      .filter(({ effects, to }) => effects.includes('amnesia') && hold.calledAt < to)
      .find((span) => rivals.some((rival) => startedIn(span, rival)));
    return fault && `${fault.kind} and a process that started meanwhile`;
  }
}

module.exports = { Excuses };
