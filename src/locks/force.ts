import { setTimeout as sleep } from 'node:timers/promises';
import { tokenSettlesInMs } from '../leasing/relay';
import type { LeaseManager } from '../leasing/manager';
import type { Holder } from '../state';
import type { Member } from './call';

/** Removes the one hold that has this token. Gives false if it is gone. */
export async function forceToken(
  leases: LeaseManager,
  { name, side }: Member,
  token: number,
): Promise<boolean> {
  const readHolders = async (): Promise<Holder[]> =>
    (await leases.query(name, (store) => store.inspect(name))).holders;
  let holders = await readHolders();
  const doubtMs = holders[0] && !leases.store.inProcess ? tokenSettlesInMs(holders[0], token) : 0;
  if (doubtMs > 0) {
    await sleep(doubtMs);
    holders = await readHolders();
  }
  if (!holders.some((holder) => holder.token === token && holder.mode === (side ?? holder.mode)))
    return false;
  await leases.query(name, (store) => store.forceRelease(name, token + 1, token));
  return true;
}
