// The token of an exclusive hold is above those of all holds whose bodies started earlier.
const { EXCLUSIVE } = require('../resources');
const { PAUSED_HOLDER } = require('./catalog');

/**
 * Tokens rise with the grants, but a history shows the bodies. A hold that loses its lock between its grant and its
 * body may start after its successor, and then rightly has the lower token: that is what fencing is for.
 */
function excuseFor(hold, rival, excuses) {
  const mayBeSuccessor = rival.enteredAt > hold.calledAt && rival.token > hold.token;
  if (!mayBeSuccessor) return undefined;
  if (hold.lostAt && hold.validUntil <= rival.enteredAt) return PAUSED_HOLDER;
  return excuses.coincidenceFor(hold, [rival]);
}

function checkTokens({ name, holds }, excuses, findings) {
  /** For each hold, the highest token up to it. */
  const highest = [];
  holds.forEach((hold, i) => {
    highest.push(Math.max(hold.token, highest[i - 1] ?? -Infinity));
    if (hold.weight !== EXCLUSIVE || i === 0) return;
    findings.count('tokens compared');
    let excuse;
    for (let before = i - 1; highest[before] >= hold.token; before--) {
      const rival = holds[before];
      if (rival.token < hold.token) continue;
      excuse = excuseFor(hold, rival, excuses);
      if (excuse) continue;
      const message = `${name} gave ${hold.token} to ${hold} after ${rival.token} to ${rival}`;
      return findings.report('tokens', message, [rival, hold]);
    }
    if (excuse) findings.excuse('tokens', excuse);
  });
}

module.exports = { checkTokens };
