// The store that checks tokens loses no acknowledged update: no two increments wrote the same value,
// and the counter has reached them all. No fault excuses either.

function checkUpdates({ name, writes }, counter, findings) {
  findings.count('fenced updates', writes.length);
  const seen = new Set();
  for (const value of writes) {
    if (seen.has(value)) findings.report('updates', `${name} was set to ${value} by two increments`);
    if (value > counter) findings.report('updates', `${name} was set to ${value}, but ends at ${counter}`);
    seen.add(value);
  }
}

module.exports = { checkUpdates };
