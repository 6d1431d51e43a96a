// The libraries that are compared. Each is loaded only in its own processes.
//
// `open(deployment)` gives `hold(name, body)`, which runs `body` under the lock. The peers retry without
// limit and otherwise keep their defaults.
const { connect } = require('../../test/support');

const REDLOCK_LEASE_MS = 30_000;

const openLocks = (deployment) => require('../../dist').createLocks(connect(deployment).options);

const baton = (method) => ({
  ours: true,
  open(deployment) {
    const locks = openLocks(deployment);
    return (name, body) => locks[method](name).withLock(body);
  },
});

const redisSemaphore = (label, redisOptions) => ({
  label,
  package: 'redis-semaphore',
  open(deployment) {
    const { Mutex } = require('redis-semaphore');
    const { redis } = connect(deployment, redisOptions);
    return async (name, body) => {
      const mutex = new Mutex(redis, name, { acquireTimeout: Infinity });
      await mutex.acquire();
      await body();
      await mutex.release();
    };
  },
});

const CONTENDERS = {
  getLock: baton('getLock'),
  getFairLock: baton('getFairLock'),
  'redis-semaphore': redisSemaphore('redis-semaphore', {}),
  'redis-semaphore-pipelined': redisSemaphore('redis-semaphore, pipelined', { enableAutoPipelining: true }),
  redlock: {
    package: 'redlock',
    open(deployment) {
      const { default: Redlock } = require('redlock');
      const redlock = new Redlock(connect(deployment).all, { retryCount: -1 });
      // Not `using`, which does the same and also sets up a timer and a signal.
      return async (name, body) => {
        const lock = await redlock.acquire([name], REDLOCK_LEASE_MS);
        await body();
        await lock.release();
      };
    },
  },
  verrou: {
    package: '@verrou/core',
    async open({ nodes }) {
      const { LockFactory } = await import('@verrou/core');
      const { RedisStore } = await import('@verrou/core/drivers/redis');
      // It does not allow ioredis 6.
      const { Redis } = require('ioredis5');
      const factory = new LockFactory(new RedisStore({ connection: new Redis(nodes[0]) }));
      return (name, body) => factory.createLock(name).run(body);
    },
  },
  'node-redisson': {
    package: 'node-redisson',
    open({ nodes }) {
      const { Redisson } = require('node-redisson');
      const redisson = new Redisson({ redis: { options: nodes[0] } });
      return async (name, body) => {
        const lock = redisson.getLock(name);
        await lock.lock();
        await body();
        await lock.unlock();
      };
    },
  },
  redisson: { label: 'Java RLock', java: 'plain' },
  'redisson-fair': { label: 'Java fair lock', java: 'fair' },
};

module.exports = { CONTENDERS, openLocks };
