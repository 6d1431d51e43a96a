import type { Body, Locks } from '../../index';

/** How a command ended: its exit code, or the signal that killed it. */
export type Status = number | NodeJS.Signals;

/** `run --keep`. Gives the command's status, or 0 if the name is taken. */
export async function runOnOneHost(
  locks: Locks,
  name: string,
  command: Body<Status>,
  keepMs: number,
): Promise<Status> {
  let status: Status = 0;
  const failed = new Error('The command failed.');
  const job: Body<void> = async (hold) => {
    status = await command(hold);
    // Only a throw makes `once` free the name.
    if (status !== 0) throw failed;
  };
  try {
    await locks.once(name, job, { keepMs });
  } catch (error) {
    if (error !== failed) throw error;
  }
  return status;
}
