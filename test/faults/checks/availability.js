// Some faults must not stop the locks. Each names a hash tag, and a time in which a lock with it must be granted.

function checkAvailability(resources, faults, findings) {
  for (const { kind, mustGrant } of faults.filter((fault) => fault.mustGrant)) {
    const { tag, from, to } = mustGrant;
    findings.count('reloads checked for availability');
    const isGranted = ({ name, claims }) =>
      name.startsWith(tag) && claims.some(({ enteredAt }) => from < enteredAt && enteredAt < to);
    if (!resources.some(isGranted))
      findings.report('availability', `No lock of ${tag} was granted from ${from} to ${to}, in a ${kind}`);
  }
}

module.exports = { checkAvailability };
