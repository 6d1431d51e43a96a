// A relay of getLock has at most 16 turns, passes on for at most 50 ms, and serves only callers that were
// already waiting. Its turns are known by their consecutive tokens; separate grants are a round trip apart.
const { ORIGIN } = require('../history');

const MAX_TURNS = 16;
const MAX_MS = 50;

/** Also marks the relayed holds, which the check of order excuses. */
function checkRelay({ name, holds }, _excuses, findings) {
  const turns = holds
    .filter(({ origin }) => origin === ORIGIN.queueOrRelay)
    .sort((a, b) => a.token - b.token);
  let first;
  turns.forEach((hold, i) => {
    const previous = turns[i - 1];
    hold.relayed = previous?.worker === hold.worker && previous.token + 1 === hold.token;
    if (!hold.relayed) return void (first = hold);
    findings.count('relayed acquisitions');
    const report = (check, problem) =>
      findings.report(check, `${name}: ${hold} ${problem}`, [first, previous, hold]);
    // The grant came before the first entry, and the passing on after the last exit, so these need no slack.
    const passedMs = previous.exitedAt - first.enteredAt;
    const turn = hold.token - first.token + 1;
    if (turn > MAX_TURNS) report('relay turns', `had turn ${turn} of a relay`);
    if (passedMs > MAX_MS) report('relay time', `was relayed to after ${passedMs} ms`);
    if (hold.calledAt > first.enteredAt) report('relay latecomers', 'was not waiting when the relay began');
  });
}

module.exports = { checkRelay };
