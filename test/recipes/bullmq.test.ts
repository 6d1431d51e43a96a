import { Queue } from 'bullmq';
import { gate } from '../conformance/tools';
import { until } from '../support';
import { scenario } from '../support/scenario';
import { recipe, withMistake } from './page';

/** Two workers of four slots each. Ten jobs of a slow customer, whose first does not end yet, and then one of another. */
async function withBacklog(scene, file, check) {
  const connection = { host: '127.0.0.1', port: scene.server.port, db: 1 };
  const queue = new Queue('invoices', { connection });
  const slow = gate();
  const log = { slow: [], quick: [] };
  async function handle({ data: { customerId } }) {
    log[customerId].push('start');
    if (customerId === 'slow') await slow.opened;
    await scene.admin.ping();
    log[customerId].push('end');
  }
  const customers = [...Array(10).fill('slow'), 'quick'];
  await queue.addBulk(customers.map((customerId) => ({ name: 'invoice', data: { customerId } })));
  const workers = [1, 2].map(() => require(file).startWorker(connection, scene.client(), handle));
  try {
    await check({ queue, log });
    slow.open();
    await until(async () => (await queue.getCompletedCount()) === 11);
    expect(log.slow.join()).toBe(Array(10).fill('start,end').join());
  } finally {
    slow.open();
    await Promise.all(workers.map((worker) => worker.close()));
    await queue.obliterate();
    await queue.close();
  }
}

scenario("a customer's jobs never overlap or fail, and hold up no other customer", (scene) =>
  withBacklog(scene, recipe('customer-jobs.ts'), async ({ log }) => {
    await until(() => log.quick.length === 2);
    expect(log.slow).toEqual(['start']);
  }),
);

scenario('jobs that wait for the lock fill every slot', (scene) =>
  withBacklog(scene, withMistake('one customer'), async ({ queue, log }) => {
    await until(async () => (await queue.getActiveCount()) === 8 && log.slow.length > 0);
    expect(log).toEqual({ slow: ['start'], quick: [] });
  }),
);
