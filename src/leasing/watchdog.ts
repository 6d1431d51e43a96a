import { setImmediate as nextTurn } from 'node:timers/promises';
import { watchdogRoundMs } from '../stores/store';
import { backgroundInterval } from '../timers';
import type { Client } from './client';
import { Lease } from './lease';

const LEASES_PER_TURN = 512;

/** Renews every owner's lease from one timer. */
export function startWatchdog(client: Client): NodeJS.Timeout {
  return backgroundInterval(() => void renewAll(client), watchdogRoundMs(client.watchdogMs));
}

export async function renewAll({ registry }: Client): Promise<void> {
  for (const [i, lease] of registry.all(Lease).entries()) {
    lease.renew();
    // Sends this batch and lets the application run.
    if ((i + 1) % LEASES_PER_TURN === 0) await nextTurn();
  }
}
