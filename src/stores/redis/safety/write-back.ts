import type { Renewal, Ticket } from '../../store';
import type { Operation, Outcome } from '../protocol/operation';
import type { Sender } from '../protocol/operations';

/** For each hold, the end of the grace in which it was written back. Only once, so that a later DEL is not undone. */
const writtenBackIn = new WeakMap<Ticket, number>();

/** Makes a renewal that meets a grace go on to write its hold back. */
export function withWriteBack(
  sender: Sender,
  renewal: Operation,
  ticket: Ticket,
  { leaseMs, count, writeBackMs }: Renewal,
): Operation {
  const succeed = (result: never, outcome: Outcome): void => {
    const { recovery } = outcome;
    const leftMs = recovery && writeBackMs?.();
    if (!leftMs || writtenBackIn.get(ticket) === recovery.endsAt) return renewal.succeed(result, outcome);
    // Also if the hold is there, since old data may have it with an earlier deadline.
    sender.send({
      ...renewal,
      verb: 'write_back',
      script: 'general',
      others: [`${Math.max(leaseMs, leftMs)}`, `${count}`, ...(ticket.formerId ? [ticket.formerId] : [])],
      mayGrant: true,
      succeed: (...answer) => (writtenBackIn.set(ticket, recovery.endsAt), renewal.succeed(...answer)),
      fail: (error) => (sender.mayArriveLate(ticket), renewal.fail(error)),
    });
  };
  return { ...renewal, succeed };
}
