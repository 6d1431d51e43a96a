// What the checks counted, and what they found wrong.
const EXAMPLES_PER_CHECK = 5;

class Findings {
  figures = {};
  /** How many, by what happened and why it was let pass. */
  excused = {};
  /** How many, by check. */
  violations = {};
  examples = [];

  count(figure, amount = 1) {
    this.figures[figure] = (this.figures[figure] ?? 0) + amount;
  }

  excuse(what, why) {
    const key = `${what} excused by ${why}`;
    this.excused[key] = (this.excused[key] ?? 0) + 1;
  }

  /** @param claims The calls involved, for the kept history. */
  report(check, message, claims = []) {
    this.violations[check] = (this.violations[check] ?? 0) + 1;
    if (this.violations[check] <= EXAMPLES_PER_CHECK) this.examples.push({ check, message, claims });
  }
}

module.exports = { Findings };
