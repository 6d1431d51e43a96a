// holdUntilEnd. The first call on a lock opens an extra outer section, which the Keeper holds open until
// the end. That call and all later ones re-enter it.
import { LockUsageError } from '../errors';
import { areCompatible } from '../modes';
import { checkResult } from '../options';
import { currentContext, keyOf, runWith, positionOf } from '../ownership/context';
import { Keeper } from '../ownership/keeper';
import { Section } from '../ownership/section';
import { Refusal, type Call, type Member, type Runtime } from './call';
import { enter, reenter } from './entry';

export async function holdUntilEnd<T>(fn: (held: { signal: AbortSignal }) => T | PromiseLike<T>): Promise<T> {
  const keeper = new Keeper(currentContext()?.keeper?.current);
  const { signal } = keeper;
  let value: T;
  try {
    value = checkResult(await runWith({ keeper }, () => fn({ signal })));
  } catch (error) {
    await keeper.release().catch(() => {});
    throw error;
  }
  await keeper.release();
  return value;
}

/** Enters one member, and inside a `holdUntilEnd` has it kept. */
export function enterOrKeep(runtime: Runtime, member: Member, call: Call): Promise<Section | Refusal> {
  return enterUnder(call.context?.keeper?.current, runtime, member, call);
}

function enterUnder(
  keeper: Keeper | undefined,
  runtime: Runtime,
  member: Member,
  call: Call,
): Promise<Section | Refusal> {
  if (!keeper) return enter(runtime, member, call);
  const { section, rival } = call.reentrant ? positionOf(call.context, runtime.leases, member.name) : {};
  // A section that was opened inside this holdUntilEnd already has a kept section around it.
  const isCovered = [rival?.section ?? section, call.within].some(
    (around) => around && around.openedAt > keeper.openedAt,
  );
  return isCovered ? enter(runtime, member, call) : keep(runtime, member, call, keeper);
}

async function keep(
  runtime: Runtime,
  member: Member,
  call: Call,
  keeper: Keeper,
): Promise<Section | Refusal> {
  const { name, mode } = member;
  const key = call.within ? `handle ${call.within.openedAt}` : keyOf(runtime.leases, name);
  const byKey = call.reentrant ? keeper.byKey : new Map<string, Section | Promise<unknown>>();
  let kept = byKey.get(key);
  // A parallel call is asking for it. A second request would queue behind the first until the end.
  for (; kept instanceof Promise; kept = byKey.get(key)) {
    if (!(await call.budget.waitFor(kept))) return new Refusal(name, call.budget.waitMs, undefined);
  }
  const isFirst = !kept;
  if (!kept) {
    const entering = enterUnder(keeper.outer, runtime, member, { ...call, style: 'keep' });
    const note = (entered: unknown): unknown =>
      entered instanceof Section ? byKey.set(key, entered) : byKey.delete(key);
    byKey.set(key, entering.then(note, note));
    const entered = await entering;
    if (entered instanceof Refusal) return entered;
    kept = entered;
  } else if (mode.weight > kept.mode.weight && areCompatible(mode, kept.mode)) {
    const [taken, wanted] =
      mode.kind === 'permits' ? ['fewer permits', 'them all'] : ['reading', 'the write lock'];
    throw new LockUsageError(
      name,
      `was taken for ${taken} earlier in this holdUntilEnd, and stays so. Take ${wanted} in the first call.`,
    );
  }

  keeper.use(key, kept);
  let turn: Section | Refusal | undefined;
  try {
    turn = await reenter(runtime, kept, member, call);
    if (turn instanceof Section) turn.isFirst = isFirst && kept.isFirst;
    return turn;
  } finally {
    if (!(turn instanceof Section) || !keeper.running) await keeper.giveBack(kept);
  }
}
