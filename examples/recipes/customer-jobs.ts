// A BullMQ worker that runs one job at a time for each customer, across all processes.
import { DelayedError, Worker, type ConnectionOptions, type Job } from 'bullmq';
import type { Locks } from 'redis-baton';

type CustomerJob = Job<{ customerId: string }>;
type Handler = (job: CustomerJob, lost: AbortSignal) => Promise<unknown>;

export function startWorker(connection: ConnectionOptions, locks: Locks, handle: Handler) {
  async function processJob(job: CustomerJob, jobToken?: string) {
    const lock = locks.getLock(`customer:${job.data.customerId}`);
    const result = await lock.tryWithLock(({ signal }) => handle(job, signal), { reentrant: false });
    if (result.acquired) return result.value;
    await job.moveToDelayed(Date.now() + 250, jobToken);
    throw new DelayedError();
  }

  return new Worker('invoices', processJob, { connection, concurrency: 4 });
}
