import { LockUnavailableError } from '../errors';
import { Patience } from '../leasing/patience';
import { enter, Refusal, type Call, type Member, type Runtime } from './entry';
import { runBody, type Body } from './hold';

/** What `once` gives. */
export type OnceResult<T> = { ran: true; value: T } | { ran: false };

export async function runOnce<T>(
  runtime: Runtime,
  member: Member,
  job: Body<T>,
  keepMs: number,
): Promise<OnceResult<T>> {
  // No context: a job that calls itself finds its name taken.
  const call: Call = {
    style: 'callback',
    caller: job,
    context: undefined,
    patience: new Patience(0, undefined),
    leaseMs: undefined,
    reentrant: true,
  };
  const section = await enter(runtime, member, call);
  if (section instanceof Refusal) return { ran: false };

  const jobAndKeep: Body<T> = async (hold) => {
    const keepUntil = runtime.leasing.clock.now() + keepMs;
    const value = await job(hold);
    await section.owner.keepUntil(keepUntil).catch((error: unknown) => {
      if (!(error instanceof LockUnavailableError)) throw error;
      const problem = `its job has run, but the name could not be kept, so the job may run again (${error.cause.message}).`;
      throw new LockUnavailableError(member.name, problem, error.cause);
    });
    return value;
  };
  return { ran: true, value: await runBody(runtime, () => section, jobAndKeep) };
}
