// The ways to take a lock with the other Node libraries, which retry without limit and otherwise keep their
// defaults. Each library is loaded only in its own processes.
import type { Redis } from 'ioredis';
import { connect } from '../../testbed';
import type { Hold, Way } from './entrants';
import { LEASE_MS, membersOf, PERMITS } from './our-ways';

interface PeerWay extends Way {
  label: string;
}

const FOR_EVER = { acquireTimeout: Infinity };

const holdWith =
  (lockOf: (name: string) => { acquire(): Promise<void>; release(): Promise<void> }): Hold =>
  async (name, body) => {
    const lock = lockOf(name);
    await lock.acquire();
    await body();
    await lock.release();
  };

const redisSemaphoreMutex = (label: string, enableAutoPipelining: boolean): PeerWay => ({
  label,
  open(deployment) {
    const { Mutex }: typeof import('redis-semaphore') = require('redis-semaphore');
    const { redis } = connect(deployment, { enableAutoPipelining });
    return holdWith((name) => new Mutex(redis, name, FOR_EVER));
  },
});

const redlock = (namesOf: (name: string) => string[]): PeerWay => ({
  label: 'redlock',
  open(deployment) {
    const {
      default: Redlock,
    }: typeof import('redlock', { with: { 'resolution-mode': 'import' } }) = require('redlock');
    const locks = new Redlock(connect(deployment).all, { retryCount: -1 });
    // Not `using`, which does the same and also sets up a timer and a signal.
    return async (name, body) => {
      const lock = await locks.acquire(namesOf(name), LEASE_MS);
      await body();
      await lock.release();
    };
  },
});

export const PEER_WAYS = {
  'redis-semaphore': redisSemaphoreMutex('redis-semaphore', false),
  'redis-semaphore-pipelined': redisSemaphoreMutex('redis-semaphore, pipelined', true),
  'redis-semaphore-permits': {
    label: 'redis-semaphore',
    admits: PERMITS,
    open(deployment) {
      const { Semaphore }: typeof import('redis-semaphore') = require('redis-semaphore');
      const { redis } = connect(deployment);
      return holdWith((name) => new Semaphore(redis, name, PERMITS, FOR_EVER));
    },
  },
  'redis-semaphore-resumed': {
    label: 'redis-semaphore',
    open(deployment) {
      const { Mutex }: typeof import('redis-semaphore') = require('redis-semaphore');
      const { redis } = connect(deployment);
      return async (name, body) => {
        const first = new Mutex(redis, name, { ...FOR_EVER, refreshInterval: 0 });
        await first.acquire();
        const second = new Mutex(redis, name, { identifier: first.identifier, acquiredExternally: true });
        await second.acquire();
        await body();
        await second.release();
      };
    },
  },
  redlock: redlock((name) => [name]),
  'redlock-2': redlock((name) => membersOf(name, 2)),
  'redlock-100': redlock((name) => membersOf(name, 100)),
  verrou: {
    label: 'verrou',
    async open({ nodes }) {
      const { LockFactory } = await import('@verrou/core');
      const { RedisStore } = await import('@verrou/core/drivers/redis');
      // It does not allow ioredis 6, which is where its types are read from here.
      const { Redis: Redis5 }: { Redis: typeof Redis } = require('ioredis5');
      const factory = new LockFactory(new RedisStore({ connection: new Redis5(nodes[0]!) }));
      return (name, body) => factory.createLock(name).run(body as () => Promise<unknown>);
    },
  },
  'node-redisson': {
    label: 'node-redisson',
    open({ nodes }) {
      const { Redisson }: typeof import('node-redisson') = require('node-redisson');
      const redisson = new Redisson({ redis: { options: nodes[0]! } });
      return async (name, body) => {
        const lock = redisson.getLock(name);
        await lock.lock();
        await body();
        await lock.unlock();
      };
    },
  },
  'async-mutex': {
    label: 'async-mutex',
    open() {
      const { Mutex }: typeof import('async-mutex') = require('async-mutex');
      const mutexes = new Map<string, InstanceType<typeof Mutex>>();
      return (name, body) => {
        if (!mutexes.has(name)) mutexes.set(name, new Mutex());
        return mutexes.get(name)!.runExclusive(body);
      };
    },
  },
} satisfies Record<string, PeerWay>;
