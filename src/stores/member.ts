// What a quorum needs from each of its servers, beyond what any store does.
import type { Busy, Grant, IfBusy, Queued, Reply, Store, Ticket } from './store';

export interface MemberTicket extends Ticket {
  /** The token to give it, if that is safe. */
  readonly proposal?: number;
}

/** `report`: queue, and say who holds the lock. */
export type MemberIfBusy = IfBusy | 'report';

export type MemberAnswer = Grant | Busy | (Queued & { readonly holderId?: string });

export interface MemberStore extends Store {
  acquire(ticket: MemberTicket, ifBusy: MemberIfBusy, reply: Reply<MemberAnswer>): void;
}
