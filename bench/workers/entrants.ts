// Who is measured: one way to take a lock, of ours or of a peer's.
import { RELEASE, type Description } from '../../testbed';
import { OUR_WAYS, type Build } from './our-ways';
import { PEER_WAYS } from './peer-ways';

export type Body = () => unknown;

export interface Hold {
  /** Runs `body` under the lock of that name. */
  (name: string, body: Body): Promise<unknown>;
  /** What must stay out meanwhile, if not the same call. */
  rival?: Hold;
}

export interface Way {
  /** How many may hold one name at once; 1 by default. */
  admits?: number;
  open(deployment: Description, build: Build): Hold | Promise<Hold>;
}

export type OurEntrant = { way: keyof typeof OUR_WAYS; build: Build };
export type Entrant = OurEntrant | { peer: keyof typeof PEER_WAYS };

export const wayOf = (entrant: Entrant): Way =>
  'peer' in entrant ? PEER_WAYS[entrant.peer] : OUR_WAYS[entrant.way];

export function labelOf(entrant: Entrant): string {
  if ('peer' in entrant) return PEER_WAYS[entrant.peer].label;
  return entrant.build === 'released' ? `${RELEASE} ${entrant.way}` : entrant.way;
}
