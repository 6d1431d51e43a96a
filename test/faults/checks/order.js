// Grants follow arrival: a caller that was known to be queued before another one called is served first.
// Tokens give the order of grants, also among readers and permits, whose bodies start in any order.
const { capacityFor } = require('../resources');

/** Node's timers may fire this much early. */
const TIMER_MS = 2;

const fitTogether = (waiter, hold, capacity) =>
  waiter.weight + hold.weight <= capacityFor({ capacity }, hold.weight);

function isOvertaken(waiter, hold, capacity) {
  if (waiter.token) return waiter.token > hold.token;
  // It may have had its turn, and lost it before its body could start.
  if (waiter.failed) return false;
  // It may have been granted unbeknown to it, which shows only if the two do not fit together.
  const waitedUntil = Math.min(waiter.givesUpAt - TIMER_MS, waiter.endedAt || waiter.worker.awakeAt);
  return waitedUntil > hold.enteredAt && !fitTogether(waiter, hold, capacity);
}

function excuseFor(waiter, hold, capacity, excuses) {
  const { worker, calledAt, leaseMs } = waiter;
  // The grant of a short fixed lease can run out before its waiter takes it up.
  const mayHaveLapsed = leaseMs > 0 && hold.enteredAt - calledAt >= leaseMs - TIMER_MS;
  if (mayHaveLapsed) return 'a fixed lease that may have run out unused';
  // Two that fit together can be granted at once. If the server then forgets the waiter's grant before it is
  // confirmed, the waiter asks again and gets a later token.
  const forgetting =
    fitTogether(waiter, hold, capacity) && excuses.find('amnesia', worker, hold.enteredAt, waiter.enteredAt);
  return (excuses.find('absence', worker, calledAt, hold.enteredAt) || forgetting)?.kind;
}

function checkOrder({ name, capacity, claims, holds }, excuses, findings) {
  const arrivals = claims.filter(({ queuedAt }) => queuedAt).sort((a, b) => b.queuedAt - a.queuedAt);
  let waiting = [];
  for (const hold of holds.filter(({ relayed }) => !relayed).sort((a, b) => a.calledAt - b.calledAt)) {
    while (arrivals.at(-1)?.queuedAt < hold.calledAt) waiting.push(arrivals.pop());
    waiting = waiting.filter(
      (waiter) => (waiter.enteredAt || waiter.endedAt || waiter.worker.awakeAt) > hold.calledAt,
    );
    for (const waiter of waiting) {
      if (!isOvertaken(waiter, hold, capacity)) {
        findings.count('pairs in order');
        continue;
      }
      const excuse = excuseFor(waiter, hold, capacity, excuses);
      if (excuse) findings.excuse('pairs out of order', excuse);
      else findings.report('order', `${name} went to ${hold} while ${waiter} was ahead`, [waiter, hold]);
    }
  }
}

module.exports = { checkOrder };
