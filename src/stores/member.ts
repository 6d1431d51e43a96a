// What a quorum needs from each of its servers, beyond what any store does.
import type { Busy, Grant, IfBusy, Queued, Reply, Store, Ticket } from './store';

export interface MemberTicket extends Ticket {
  /** The token to give it, if that is safe. */
  readonly proposal?: number;
}

/** `watch`: be woken when the lock is free, instead of being granted it. */
export type MemberIfBusy = IfBusy | 'watch';

export interface MemberStore extends Store {
  acquire(ticket: MemberTicket, ifBusy: MemberIfBusy, reply: Reply<Grant | Queued | Busy>): void;
}
