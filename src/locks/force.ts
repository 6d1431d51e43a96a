import { setTimeout as sleep } from 'node:timers/promises';
import { RELAY_MS } from '../leasing/lease';
import type { Leasing } from '../leasing/leasing';
import type { Holder } from '../state';
import { RELAY_TURNS } from '../stores/store';
import type { Member } from './entry';

// By then a relay is over, and the store has the token of whoever has its last turn.
const RELAY_SETTLED_MS = 3 * RELAY_MS;

/** Evicts the one hold that has this token. Gives false if it is gone. */
export async function forceToken(leasing: Leasing, { name, side }: Member, token: number): Promise<boolean> {
  const readHolders = async (): Promise<Holder[]> =>
    (await leasing.query(name, (store) => store.inspect(name))).holders;
  let holders = await readHolders();
  const [first] = holders;
  const mayBeRelayed =
    first?.mode === 'exclusive' &&
    !leasing.store.inProcess &&
    first.token! <= token &&
    token < first.token! + RELAY_TURNS;
  if (mayBeRelayed && first.ageMs! < RELAY_SETTLED_MS) {
    await sleep(RELAY_SETTLED_MS - first.ageMs!);
    holders = await readHolders();
  }
  if (!holders.some((holder) => holder.token === token && holder.mode === (side ?? holder.mode)))
    return false;
  await leasing.query(name, (store) => store.forceRelease(name, token + 1, token));
  return true;
}
