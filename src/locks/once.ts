import type { OnceResult } from '../api/client';
import type { Body } from '../api/lock';
import type { OnceOptions } from '../api/options';
import { LockUnavailableError } from '../errors';
import type { Lease } from '../leasing/lease';
import { WaitBudget } from '../leasing/wait-budget';
import { checkBody, checkCommonOptions, checkInteger, checkKeys, checkNoMore } from '../options';
import { Refusal, type Call, type Runtime } from './call';
import { enter } from './entry';
import { runBody } from './hold';
import { exclusiveMember } from './members';

export async function runOnce<T>(
  runtime: Runtime,
  name: string,
  job: Body<T>,
  options: OnceOptions | undefined,
  extra: unknown,
): Promise<OnceResult<T>> {
  const member = exclusiveMember(name);
  checkBody('once', job);
  checkNoMore('once', extra);
  checkKeys(options ?? {}, ['keepMs', 'maxHoldMs', 'label']);
  const keepMs = checkInteger('keepMs', options?.keepMs, 0);
  const { maxHoldMs = runtime.defaults.maxHoldMs, label } = options!;
  checkCommonOptions({ maxHoldMs, label });
  const call: Call = {
    style: 'callback',
    members: [member],
    caller: job,
    // So that a job that calls itself finds its name taken.
    context: undefined,
    reentrant: true,
    budget: new WaitBudget(0, undefined),
    maxHoldMs,
    label,
  };
  const section = await enter(runtime, member, call);
  if (section instanceof Refusal) return { ran: false };

  const jobAndKeep: Body<T> = async (hold) => {
    const keepUntil = performance.now() + keepMs;
    const value = await job(hold);
    await keep(section.owner.lease, keepUntil);
    return value;
  };
  return { ran: true, value: await runBody(runtime, section, jobAndKeep) };
}

/** The release keeps the name, but may never arrive. So the lease is first made to last as long. */
async function keep(lease: Lease, until: number): Promise<void> {
  const ms = Math.ceil(until - performance.now());
  if (ms <= 0) return;
  lease.keepUntil = until;
  try {
    if (ms > lease.leftMs) await lease.extend(ms);
  } catch (error) {
    if (!(error instanceof LockUnavailableError)) throw error;
    const problem = `its job has run, but the name could not be kept, so the job may run again (${error.cause.message}).`;
    throw new LockUnavailableError(error.lockName, problem, error.cause);
  }
}
