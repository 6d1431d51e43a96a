const { CONTENDERS, WORKLOADS } = require('../suites/width');
const { number, paragraphs, table } = require('./format');

module.exports = function reportWidth({ figures }) {
  const names = Object.keys(figures);
  const cell = (result) =>
    result
      ? [
          number(result.throughput),
          `${number(result.clientUs)} + ${number(Math.round(result.redisUs * 10) / 10)}`,
        ]
      : ['', ''];
  const rows = Object.entries(CONTENDERS)
    .filter(([id]) => names.some((name) => figures[name][id]))
    .map(([id, { label }]) => [label, ...names.flatMap((name) => cell(figures[name][id]))]);
  return paragraphs(
    'Holds a second, and the CPU time of one hold in µs, as Node + Redis.',
    table(['Feature', ...names.flatMap((name) => [WORKLOADS[name].title, 'CPU'])], rows),
  );
};
