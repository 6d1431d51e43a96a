// When a fault or a pause had which effect on a worker (see faults.js).
const { WATCHDOG_MS } = require('../resources');
const { NEWCOMER, UNSEEN_REPLICA } = require('./catalog');

/** A client that is back still has to ask for its places, and to renew. */
const CATCH_UP_MS = 250;

/** Such a process may never have known the server from before the fault. */
const startedDuring = ({ from, to }, { bornAt }) => from - CATCH_UP_MS < bornAt && bornAt < to;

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

  /** The fault that had `effect` on the worker at any time between `from` and `to`, if any. */
  find(effect, worker, from, to) {
    return this.#spans
      .get(worker)
      .find((span) => span.from < to && span.to + CATCH_UP_MS >= from && span.effects.includes(effect));
  }

  has(effect, worker, from, to) {
    return this.find(effect, worker, from, to) !== undefined;
  }

  /** Names the two faults that together excuse an overlap of `hold` with one of `rivals`, if any. */
  coincidenceFor(hold, rivals) {
    return this.#forgottenBeforeNewcomer(hold, rivals) ?? this.#promotedUnseen(hold, rivals);
  }

  /**
   * Whether the restart lost data while another process started. That process need not show in the lock's history:
   * it may have been killed, or have held the lock only as a member of a multi-lock that it never completed.
   */
  mayHaveGoneToNewcomer(hold, restart) {
    const isNewcomer = (worker) => worker !== hold.worker && startedDuring(restart, worker);
    return restart.effects.includes('amnesia') && [...this.#spans.keys()].some(isNewcomer);
  }

  /** A server that has lost its only replica does not say so. A process that never saw that replica trusts it. */
  #promotedUnseen(hold, rivals) {
    const others = rivals.filter(({ worker }) => worker !== hold.worker);
    for (const { to, replicaFor } of this.#spans.get(hold.worker)) {
      if (!replicaFor || others.length === 0) continue;
      for (const { worker, enteredAt } of [hold, ...others]) {
        if (enteredAt < replicaFor.to || enteredAt > to) continue;
        if (worker.bornAt > replicaFor.from) return UNSEEN_REPLICA;
        const awayMs = this.#spans
          .get(worker)
          .filter((span) => !span.replicaFor && span.effects.includes('absence'))
          .reduce(
            (sum, span) =>
              sum + Math.max(0, Math.min(span.to, replicaFor.to) - Math.max(span.from, replicaFor.from)),
            0,
          );
        // A client counts the replicas every 2 s.
        if (replicaFor.to - replicaFor.from - awayMs < 2000) return UNSEEN_REPLICA;
      }
    }
    return undefined;
  }

  /**
   * A server forgot the hold, and the rival's process started meanwhile. That process cannot tell a restart from
   * a first boot, and may get there before any client that can.
   */
  #forgottenBeforeNewcomer(hold, rivals) {
    const startedIn = ({ from, to }, { worker, enteredAt }) =>
      worker !== hold.worker &&
      startedDuring({ from, to }, worker) &&
      from < enteredAt &&
      enteredAt < to + WATCHDOG_MS;
    const fault = this.#spans
      .get(hold.worker)
      .filter(({ effects, to }) => effects.includes('amnesia') && hold.calledAt < to)
      .find((span) => rivals.some((rival) => startedIn(span, rival)));
    return fault && NEWCOMER;
  }
}

module.exports = { Excuses };
