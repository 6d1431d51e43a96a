// One of the shop's server processes. All of them sell from the same stock in Redis.
import { Redis } from 'ioredis';
import { createLocks, createMemoryLocks } from 'redis-baton';
import { GOODS, openShop, type Stock } from './shop';

const redis = new Redis(process.env.REDIS_URL!);

const stock: Stock = {
  read: async () => Number(await redis.get(GOODS)),
  write: (units) => redis.set(GOODS, units),
};

const GUARDS = {
  'no lock': () => undefined,
  'in-process lock': () => createMemoryLocks(),
  'Redis lock': () => createLocks({ redis }),
};
export type Guard = keyof typeof GUARDS;

const locks = GUARDS[process.argv[2] as Guard]();

void Promise.all([openShop(stock, locks), redis.ping()]).then(([server]) => {
  process.once('SIGTERM', async () => {
    server.close();
    await locks?.close();
    redis.disconnect();
  });
  process.send!(server.address());
});
