// A restart takes no lock from a holder whose lease is still running.
const { WATCHDOG_MS } = require('../resources');

function checkSurvival({ name, holds }, faults, workers, findings) {
  for (const { kind, from, to } of faults.filter(({ kind }) => kind.startsWith('restart'))) {
    // A process that starts meanwhile may take the lock first, and the earlier holder then yields.
    if (workers.some(({ bornAt }) => from - WATCHDOG_MS < bornAt && bornAt < to)) continue;
    for (const hold of holds) {
      if (hold.gone && hold.enteredAt < from && from < hold.lostAt && hold.lostAt < to + WATCHDOG_MS)
        findings.report('survival', `${name} was taken from ${hold} by a ${kind}`, [hold]);
    }
  }
}

module.exports = { checkSurvival };
