// Grants follow arrival: a caller that was known to be queued before another one called is served first.
// Tokens give the order of grants, also among readers and permits, whose bodies start in any order.
const { capacityFor } = require('../resources');

/** Node's timers may fire this much early. */
const TIMER_MS = 2;

const fitTogether = (waiter, hold, capacity) =>
  waiter.weight + hold.weight <= capacityFor({ capacity }, hold.weight);

/** Why the history cannot tell which of the two was served first, if it cannot. */
function doubtAbout(waiter, hold, capacity) {
  if (waiter.token) return undefined;
  // It may have had its turn, and lost it before its body could start. One that was killed may have been about to say so.
  if (waiter.failed || !waiter.endedAt) return 'a waiter that failed or was killed';
  // It may have been granted unbeknown to it. That is ruled out only if it waited on beside a hold that excludes it.
  const waitedUntil = Math.min(waiter.givesUpAt - TIMER_MS, waiter.endedAt);
  const wasPassed = waitedUntil > hold.enteredAt && !fitTogether(waiter, hold, capacity);
  return wasPassed ? undefined : 'a waiter that gave up';
}

function excuseFor(waiter, hold, capacity, excuses) {
  const { worker, calledAt, leaseMs } = waiter;
  if (hold.relayed) return 'a turn of a relay';
  // A waiter that misses its grant asks again and gets a later token. Two that fit together can be granted at once,
  // so the waiter may miss its grant even after the other has entered.
  const isShared = fitTogether(waiter, hold, capacity);
  const missedBy = isShared ? waiter.enteredAt : hold.enteredAt;
  if (leaseMs > 0 && missedBy - calledAt >= leaseMs - TIMER_MS)
    return 'a fixed lease that may have run out unused';
  const absence = excuses.find('absence', worker, calledAt, missedBy);
  if (absence) return absence.effects.includes('pause') ? 'a paused waiter' : 'a waiter that was cut off';
  if (isShared && excuses.has('amnesia', worker, hold.enteredAt, missedBy))
    return 'a shared grant that may have been forgotten';
  return undefined;
}

function checkOrder({ name, capacity, claims, holds }, excuses, findings) {
  const arrivals = claims.filter(({ queuedAt }) => queuedAt).sort((a, b) => b.queuedAt - a.queuedAt);
  let waiting = [];
  for (const hold of holds.toSorted((a, b) => a.calledAt - b.calledAt)) {
    while (arrivals.at(-1)?.queuedAt < hold.calledAt) waiting.push(arrivals.pop());
    waiting = waiting.filter(
      (waiter) => (waiter.enteredAt || waiter.endedAt || waiter.worker.awakeAt) > hold.calledAt,
    );
    for (const waiter of waiting) {
      const doubt = doubtAbout(waiter, hold, capacity);
      if (doubt) {
        findings.skip('order', doubt);
        continue;
      }
      if (waiter.token <= hold.token) {
        findings.count('pairs in order');
        continue;
      }
      const excuse = excuseFor(waiter, hold, capacity, excuses);
      if (excuse) findings.excuse('order', excuse);
      else findings.report('order', `${name} went to ${hold} while ${waiter} was ahead`, [waiter, hold]);
    }
  }
}

module.exports = { checkOrder };
