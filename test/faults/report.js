// What a run prints at its end. The section "Long run" of docs/fault-testing.md is made of it.
const { availableParallelism, cpus } = require('node:os');
const { ioredisPackage } = require('../support/ioredis');

const PRESSURE = /^memory pressure under /;

const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

/** A Markdown table with a column for each topology. */
function table(results) {
  const runs = Object.values(results);
  const row = (label, valueIn) => {
    const values = runs.map(valueIn);
    const total = sum(values.map((value) => value ?? 0));
    return [label, ...[...values, total].map((value) => value?.toLocaleString('en-US') ?? '-')];
  };
  const keysOf = (part) => [...new Set(runs.flatMap((run) => Object.keys(run[part])))];
  const rowsOf = (part, indent = '', keys = keysOf(part)) =>
    keys.map((key) => row(indent + key, (run) => run[part][key]));

  const pressures = keysOf('injected').filter((kind) => PRESSURE.test(kind));
  const others = keysOf('injected').filter((kind) => !PRESSURE.test(kind));
  const faultRows = rowsOf('injected', '- ', others);
  if (pressures.length > 0) {
    const label = `- memory pressure, under ${pressures.length} of the policies`;
    faultRows.push(row(label, ({ injected }) => sum(pressures.map((kind) => injected[kind] ?? 0))));
  }
  const rows = [
    ['', ...Object.keys(results), 'total'],
    ...rowsOf('figures'),
    row('faults', ({ injected }) => sum(Object.values(injected))),
    ...faultRows.sort(([a], [b]) => a.localeCompare(b)),
    ...rowsOf('allowed'),
    row('violations', ({ violations }) => sum(Object.values(violations))),
    ...rowsOf('violations', '- '),
  ];
  const widths = rows[0].map((_, i) => Math.max(...rows.map((cells) => cells[i].length)));
  rows.splice(
    1,
    0,
    widths.map((width, i) => (i === 0 ? '-' : ':').padStart(width, '-')),
  );
  const pad = (cell, i) => (i === 0 ? cell.padEnd(widths[i]) : cell.padStart(widths[i]));
  return rows.map((cells) => `| ${cells.map(pad).join(' | ')} |`).join('\n');
}

/** @param results What `runFaults` gave, by topology. */
function report(results) {
  const [{ redisVersion }] = Object.values(results);
  const machine = `${availableParallelism()} cores of ${cpus()[0]?.model.trim()}`;
  const ioredis = require(`${ioredisPackage}/package.json`).version;
  const versions = `Node ${process.versions.node}, Redis ${redisVersion} and ioredis ${ioredis}`;
  return `On ${machine}, with ${versions}:\n\n${table(results)}`;
}

module.exports = { report };
