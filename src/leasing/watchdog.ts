import { setImmediate as nextTurn } from 'node:timers/promises';
import { backgroundInterval } from '../timers';
import type { Client } from './client';
import { Lease } from './lease';

// The more often, the longer the outage that a lease survives: here, four fifths of it.
const ROUNDS_PER_LEASE = 6;
const LEASES_PER_TURN = 512;

/** Renews every owner's lease from one timer. */
export function startWatchdog(client: Client): NodeJS.Timeout {
  return backgroundInterval(() => void renewAll(client, false), client.watchdogMs / ROUNDS_PER_LEASE);
}

/** @param fixedToo Also ask whether the fixed leases are still there. */
export async function renewAll({ registry }: Client, fixedToo: boolean): Promise<void> {
  for (const [i, lease] of registry.all(Lease).entries()) {
    if (fixedToo || !lease.fixed) lease.renew();
    // Its alarm does not count the time in which the machine was suspended.
    else if (!lease.isValid) void lease.check();
    // Sends this batch and lets the application run.
    if ((i + 1) % LEASES_PER_TURN === 0) await nextTurn();
  }
}
