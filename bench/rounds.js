// Interleaved rounds and their medians.

function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return (sorted[Math.floor(middle)] + sorted[Math.ceil(middle)]) / 2;
}

/**
 * Measures each id once a round, each round starting further down the list.
 * Gives, by id, the median of each figure, and the rounds as `runs`.
 */
async function interleave(title, ids, rounds, measure) {
  const runs = new Map(ids.map((id) => [id, []]));
  for (let round = 0; round < rounds && ids.length > 0; round++) {
    console.error(`${title}: round ${round + 1} of ${rounds}`);
    const first = Math.floor((round * ids.length) / rounds);
    for (const id of [...ids.slice(first), ...ids.slice(0, first)]) {
      try {
        runs.get(id).push(await measure(id, round + 1));
      } catch (cause) {
        throw new Error(`${title}: ${id} failed.`, { cause });
      }
    }
  }
  return Object.fromEntries([...runs].map(([id, figures]) => [id, { ...medians(figures), runs: figures }]));
}

const medians = (runs) =>
  Object.fromEntries(Object.keys(runs[0]).map((figure) => [figure, median(runs.map((run) => run[figure]))]));

module.exports = { interleave, median };
