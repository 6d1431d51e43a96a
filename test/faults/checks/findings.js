// What the checks counted, and what they found wrong.
const { ALLOWANCES, labelOf } = require('./catalog');

const EXAMPLES_PER_CHECK = 5;

class Findings {
  figures = {};
  /** How many were excused or skipped, by the entries of the catalog. */
  allowed = Object.fromEntries(ALLOWANCES.map((label) => [label, 0]));
  /** How many, by check. */
  violations = {};
  examples = [];

  count(figure, amount = 1) {
    this.figures[figure] = (this.figures[figure] ?? 0) + amount;
  }

  excuse(check, why) {
    this.#allow(labelOf(check, 'excused', why));
  }

  skip(check, why) {
    this.#allow(labelOf(check, 'skipped', why));
  }

  /** @param claims The calls involved, for the kept history. */
  report(check, message, claims = []) {
    this.violations[check] = (this.violations[check] ?? 0) + 1;
    if (this.violations[check] <= EXAMPLES_PER_CHECK) this.examples.push({ check, message, claims });
  }

  #allow(label) {
    if (!(label in this.allowed)) throw new Error(`"${label}" is not in checks/catalog.js.`);
    this.allowed[label]++;
  }
}

module.exports = { Findings };
