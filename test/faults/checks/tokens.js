// The token of an exclusive hold is above those of all earlier holds. No fault excuses one that is not.
const { EXCLUSIVE } = require('../resources');

function checkTokens({ name, holds }, excuses, findings) {
  /** For each hold, the one with the highest token up to it. */
  const highest = [];
  holds.forEach((hold, i) => {
    highest.push(i === 0 || hold.token > highest[i - 1].token ? hold : highest[i - 1]);
    if (hold.weight !== EXCLUSIVE) return;
    // A body that starts when its lock is already gone comes after only those that preceded its call.
    const { calledAt, enteredAt } = hold;
    const isLate = hold.validUntil <= enteredAt || (i > 0 && excuses.coincidenceFor(hold, [highest[i - 1]]));
    let before = i - 1;
    while (isLate && holds[before]?.enteredAt > calledAt) before--;
    const earlier = highest[before];
    if (!(earlier?.token >= hold.token)) return;
    const message = `${name} gave ${hold.token} to ${hold} after ${earlier.token} to ${earlier}`;
    findings.report('tokens', message, [earlier, hold]);
  });
}

module.exports = { checkTokens };
