// `npm start`: runs the same sale with no lock, an in-process lock and the Redis lock, and compares them.
// The code that uses the lock is in shop.ts.
import type { AddressInfo } from 'node:net';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { createMemoryLocks, type Locks } from 'redis-baton';
import { NoServerError, startChild, startServer, type Server } from '../../testbed';
import { rush, type Outcome } from './buyers';
import { GOODS, openShop } from './shop';
import type { Guard } from './shop-process';

const UNITS = 500;
const BUYERS = 2000;
const PROCESSES = 4;

async function sellAcrossProcesses(redis: Server, guard: Guard): Promise<Outcome> {
  await redis.admin.set(GOODS, UNITS);
  const shops = Array.from({ length: PROCESSES }, () =>
    startChild(require.resolve('./shop-process.ts'), { args: [guard], env: { REDIS_URL: redis.url } }),
  );
  try {
    return await rush(await Promise.all(shops.map((shop) => shop.next<AddressInfo>())), BUYERS);
  } finally {
    await Promise.all(shops.map((shop) => shop.kill('SIGTERM')));
  }
}

async function sellInThisProcess(locks?: Locks): Promise<Outcome> {
  let units = UNITS;
  // Like a database, this stock answers later.
  const stock = {
    read: () => nextTurn(units),
    write: async (left: number) => (units = await nextTurn(left)),
  };
  const shop = await openShop(stock, locks);
  try {
    return await rush([shop.address() as AddressInfo], BUYERS);
  } finally {
    shop.close();
    await locks?.close();
  }
}

const oversold = ({ sold }: Outcome) => Math.max(0, sold - UNITS);

function printRow(label: string, ...cells: (string | number)[]) {
  console.log(label.padEnd(16) + cells.map((cell) => String(cell).padStart(14)).join(''));
}

/** Prints a row for each sale. The last one has the lock that must hold. */
async function compare(sales: Record<string, () => Promise<Outcome>>) {
  printRow('', 'units sold', 'oversold', 'orders/s', 'longest wait');
  let last: Outcome | undefined;
  for (const [label, sell] of Object.entries(sales)) {
    last = await sell();
    const { sold, ordersPerSecond, longestWaitMs } = last;
    printRow(label, sold, oversold(last), Math.round(ordersPerSecond), `${Math.round(longestWaitMs)} ms`);
  }
  if (oversold(last!) > 0) {
    console.error(`\nThe lock failed: ${oversold(last!)} units were oversold.`);
    process.exitCode = 1;
  }
}

async function main() {
  const redis = await startServer().catch((error: unknown) => {
    if (!(error instanceof NoServerError)) throw error;
    console.error(error.message);
  });
  const offer = `${UNITS} units of ${GOODS}, ${BUYERS} concurrent buyers`;

  if (!redis) {
    console.log(`Without Redis, the sale runs in one process on the memory store: ${offer}.\n`);
    await compare({
      'no lock': () => sellInThisProcess(),
      'memory store': () => sellInThisProcess(createMemoryLocks()),
    });
    return;
  }

  console.log(`Flash sale: ${offer}, ${PROCESSES} server processes, Redis on ${redis.address}.\n`);
  try {
    await compare({
      'no lock': () => sellAcrossProcesses(redis, 'no lock'),
      'in-process lock': () => sellAcrossProcesses(redis, 'in-process lock'),
      'Redis lock': () => sellAcrossProcesses(redis, 'Redis lock'),
    });
  } finally {
    await redis.stop();
  }
}

void main();
