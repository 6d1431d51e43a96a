// Interleaved rounds and their medians.

/** The median of each figure, and the rounds themselves. */
export type Medians<Figures> = Figures & { runs: Figures[] };

export function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return (sorted[Math.floor(middle)]! + sorted[Math.ceil(middle)]!) / 2;
}

function mediansOf<Figures extends Record<string, number>>(runs: Figures[]): Medians<Figures> {
  const medians = Object.keys(runs[0]!).map((figure) => [figure, median(runs.map((run) => run[figure]!))]);
  return { ...Object.fromEntries(medians), runs };
}

/** Measures each id once a round, each round starting further down the list. */
export async function interleave<Id extends string | number, Figures extends Record<string, number>>(
  title: string,
  ids: readonly Id[],
  rounds: number,
  measure: (id: Id, round: number) => Promise<Figures>,
): Promise<Record<string, Medians<Figures>>> {
  const runs = new Map(ids.map((id) => [id, [] as Figures[]]));
  for (let round = 0; round < rounds && ids.length > 0; round++) {
    console.error(`${title}: round ${round + 1} of ${rounds}`);
    const first = Math.floor((round * ids.length) / rounds);
    for (const id of [...ids.slice(first), ...ids.slice(0, first)]) {
      try {
        runs.get(id)!.push(await measure(id, round + 1));
      } catch (cause) {
        throw new Error(`${title}: ${id} failed.`, { cause });
      }
    }
  }
  return Object.fromEntries([...runs].map(([id, figures]) => [id, mediansOf(figures)]));
}
