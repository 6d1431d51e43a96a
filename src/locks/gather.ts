import { setTimeout as sleep } from 'node:timers/promises';
import { LockLostError } from '../errors';
import { Patience } from '../leasing/patience';
import { abandon, settleAll } from '../ownership/leaving';
import type { Owner } from '../ownership/owner';
import { Section } from '../ownership/section';
import { backgroundInterval } from '../timers';
import { enter, Refusal, type Call, type Member, type Runtime } from './entry';
import { BACK_OFF } from './slow-waits';

const MAX_LOSSES = 3;
const HEAD_START_MS = 250;

/** Enters all members or none. They are sorted, so two multi-locks cannot wait for each other. */
export async function gather(
  runtime: Runtime,
  members: readonly Member[],
  call: Call,
): Promise<Section[] | Refusal> {
  for (let losses = 0; ;) {
    try {
      return await gatherOnce(runtime, members, call);
    } catch (error) {
      // Somebody holds a later member and wants an earlier one. On a quorum they need a head start.
      if (error === BACK_OFF) await sleep(Math.min(HEAD_START_MS, call.patience.leftMs));
      // No body has run, so a member that was lost on the way can be taken again.
      else if (!(error instanceof LockLostError) || ++losses > MAX_LOSSES) throw error;
    }
  }
}

async function gatherOnce(
  runtime: Runtime,
  members: readonly Member[],
  call: Call,
): Promise<Section[] | Refusal> {
  const sections: Section[] = [];
  const gathered: Owner[] = [];
  const keep = (section: Section): void => {
    sections.push(section);
    if (!section.parent) gathered.push(section.owner);
  };
  // A fixed lease runs from the moment when all members are held.
  const { leaseMs } = call;
  const topUp = (): Promise<void> => settleAll(gathered.map((owner) => owner.extend(leaseMs!)));
  const toppingUp = leaseMs && backgroundInterval(() => void topUp().catch(() => {}), leaseMs / 3);

  try {
    while (sections.length < members.length) {
      const entered = await enter(runtime, members[sections.length]!, { ...call, gathered });
      if (entered instanceof Refusal) {
        await abandon(sections);
        return entered;
      }
      keep(entered);
      if (sections.length === 1 && members.length > 2)
        (await tryAll(runtime, members.slice(1), call)).forEach(keep);
    }
    if (leaseMs) await topUp();
    for (const { owner } of sections) if (!owner.isValid) await owner.throwIfLost();
    return sections;
  } catch (error) {
    await abandon(sections);
    throw error;
  } finally {
    clearInterval(toppingUp);
  }
}

/** Usually the rest are free, and one request takes them all. Keeps those before the first that is not. */
async function tryAll(runtime: Runtime, members: readonly Member[], call: Call): Promise<Section[]> {
  const tryCall = { ...call, patience: new Patience(0, call.patience.signal) };
  const tries = await Promise.all(
    members.map((member) => enter(runtime, member, tryCall).catch(() => undefined)),
  );
  const gap = tries.findIndex((entered) => !(entered instanceof Section));
  if (gap >= 0) await abandon(tries.splice(gap).filter((entered) => entered instanceof Section));
  return tries as Section[];
}
