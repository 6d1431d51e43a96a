// No two valid holds overlap, beyond what readers or permits may.

function checkExclusion({ name, capacity, holds }, excuses, findings) {
  let inside = [];
  for (const hold of holds) {
    const { enteredAt } = hold;
    if (hold.validUntil <= enteredAt) continue;
    inside = inside.filter((other) => other.validUntil > enteredAt);
    inside.push(hold);
    const fits = (group) => group.reduce((weight, other) => weight + other.weight, 0) <= capacity;
    if (fits(inside)) continue;
    const remembered = inside.filter(
      (other) => !excuses.has('amnesia', other.worker, other.calledAt, enteredAt),
    );
    if (fits(remembered)) findings.count('overlaps excused by a restart without data');
    else
      findings.report('exclusion', `${name} was held by ${inside.join(' and ')} at ${enteredAt}`, [
        ...inside,
      ]);
  }
}

module.exports = { checkExclusion };
