// Each entry makes one shared scheduler from a real package. `run(job)` hands it a job and gives the job's result.
// The names are those of the table in docs/ownership.md.
import { randomUUID } from 'node:crypto';
import { Queue, Worker } from 'bullmq';
import DataLoader from 'dataloader';
import pLimit7 from 'p-limit';
import pLimit3 from 'p-limit3';
import pQueue6 from 'p-queue6';
import PQueue8 from 'p-queue8';
import pg from 'pg';
import { concatMap, Subject } from 'rxjs';

function pQueue(PQueue) {
  const queue = new PQueue({ concurrency: 1 });
  return { run: (job) => queue.add(job) };
}

/** For packages that give no result: `start` must see to it that its argument is called. */
const resultOf = (job, start) =>
  new Promise((resolve, reject) => start(() => Promise.resolve(job()).then(resolve, reject)));

function pgPool(options, start) {
  const pool = new pg.Pool({ ...options, max: 1 });
  return { run: (job) => resultOf(job, (call) => start(pool, call)), close: () => pool.end() };
}

export const SCHEDULERS = {
  'p-queue 6': () => pQueue(pQueue6.default),
  'p-queue 8': () => pQueue(PQueue8),
  'p-limit 3': () => ({ run: pLimit3(1) }),
  'p-limit 7': () => ({ run: pLimit7(1) }),

  'DataLoader 2, the batch function'() {
    const loader = new DataLoader(async (jobs) => jobs.map((job) => job()));
    return { run: (job) => loader.load(job) };
  },
  'DataLoader 2, after `await load()`'() {
    const loader = new DataLoader(async (keys) => keys);
    return { run: async (job) => (await loader.load(job))() };
  },

  'RxJS 7, `concatMap`'() {
    const calls = new Subject();
    calls.pipe(concatMap((call) => call())).subscribe();
    return { run: (job) => resultOf(job, (call) => calls.next(call)) };
  },

  'BullMQ 6, a `Worker`'({ redis: connection }) {
    const [name, calls] = [randomUUID(), []];
    const queue = new Queue(name, { connection });
    const worker = new Worker(name, ({ data }) => calls[data.index](), { connection });
    return {
      run: (job) => resultOf(job, (call) => queue.add('job', { index: calls.push(call) - 1 })),
      close: () => Promise.all([worker.close(), queue.close()]),
    };
  },

  'pg 8, a callback of `pool.query`': ({ postgres }) =>
    pgPool(postgres, (pool, call) => pool.query('SELECT 1', call)),
  'pg 8, a callback of `pool.connect`': ({ postgres }) =>
    pgPool(postgres, (pool, call) => pool.connect((_error, _client, release) => call().finally(release))),
  'pg 8, after `await`': ({ postgres }) =>
    pgPool(postgres, async (pool, call) => {
      const client = await pool.connect();
      await client.query('SELECT 1');
      client.release();
      await pool.query('SELECT 1');
      await call();
    }),
};
