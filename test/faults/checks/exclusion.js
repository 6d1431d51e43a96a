// No two holds overlap while neither has been told of a loss, beyond what readers or permits may.
const { capacityFor } = require('../resources');
const { PAUSED_HOLDER } = require('./catalog');

function checkExclusion({ name, capacity, holds }, excuses, findings) {
  // Each was admitted by its own capacity, beside those with earlier tokens.
  const fits = (group) => {
    let used = 0;
    return group
      .toSorted((a, b) => a.token - b.token)
      .every(({ weight }) => (used += weight) <= capacityFor({ capacity }, weight));
  };
  let untold = [];
  for (const hold of holds) {
    const { enteredAt } = hold;
    if (hold.untoldUntil < enteredAt) {
      findings.skip('exclusion', 'a holder killed as it entered');
      continue;
    }
    untold = untold.filter((other) => other.untoldUntil > enteredAt);
    untold.push(hold);
    if (fits(untold)) continue;

    const valid = untold.filter((other) => other.validUntil > enteredAt);
    if (fits(valid) || !valid.includes(hold)) {
      findings.excuse('exclusion', PAUSED_HOLDER);
      continue;
    }
    // Whichever of the two entered first, the one that the server forgot is the one that is excused.
    const coincidences = valid.map((other) => excuses.coincidenceFor(other, valid));
    if (fits(valid.filter((_, i) => !coincidences[i])))
      findings.excuse('exclusion', coincidences.find(Boolean));
    else findings.report('exclusion', `${name} was held by ${valid.join(' and ')} at ${enteredAt}`, valid);
  }
}

module.exports = { checkExclusion };
