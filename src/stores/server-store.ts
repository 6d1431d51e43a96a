// What a quorum needs from each of its servers, beyond what any store does.
import type { Busy, Grant, IfBusy, Queued, Reply, Store, Ticket } from './store';

export interface ServerTicket extends Ticket {
  /** The token to give it, if that is safe. */
  readonly proposal?: number;
}

/** `report`: queue, and say who holds the lock. */
export type ServerIfBusy = IfBusy | 'report';

export type ServerAnswer = Grant | Busy | (Queued & { readonly holderId?: string });

export interface ServerStore extends Store {
  acquire(ticket: ServerTicket, ifBusy: ServerIfBusy, reply: Reply<ServerAnswer>): void;
}
