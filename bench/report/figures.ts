// The figures on which contenders are compared.
import { CONTENDERS, type Standings } from '../suites/peers';
import { labelOf as labelOfEntrant } from '../workers/entrants';

export const FIGURES = {
  throughput: { name: 'Throughput', higherWins: true },
  idleMs: { name: 'Idle time', higherWins: false },
  longestWaitMs: { name: 'Longest wait', higherWins: false },
  scriptUs: { name: 'Script time', higherWins: false },
};

export type Figure = keyof typeof FIGURES;

/** Those that a caller feels, and that have a winner. A library may do its work outside scripts. */
export const RANKED: Figure[] = ['throughput', 'idleMs', 'longestWaitMs'];

export function labelOf(id: string): string {
  const contender = CONTENDERS[id]!;
  if (!('java' in contender)) return labelOfEntrant(contender);
  return contender.java === 'fair' ? 'Java fair lock' : 'Java RLock';
}

/** Free locks have no idle time and no waits. */
export const rankedIn = (standings: Standings): Figure[] =>
  RANKED.filter((figure) => figure in Object.values(standings)[0]!);

export const valueOf = (standings: Standings, id: string, figure: Figure): number => standings[id]![figure]!;

/** The id that did best on a figure. */
export function bestOf(standings: Standings, figure: Figure, ids = Object.keys(standings)): string {
  const sign = FIGURES[figure].higherWins ? -1 : 1;
  return ids.toSorted((a, b) => sign * (valueOf(standings, a, figure) - valueOf(standings, b, figure)))[0]!;
}
