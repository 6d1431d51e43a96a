import { LockUsageError } from 'redis-baton';
import { collect, failureOf, nothing } from '../tools';

export function kindsInConflict({ it, ordered, onRedis }) {
  it('a plain lock is the write side of the read/write lock of its name', async ({
    locks,
    rival,
    isBusy,
  }) => {
    const { readLock, writeLock } = rival.getReadWriteLock('a');
    const plain = locks.getLock('a');
    expect(await plain.withLock(async () => [await isBusy(readLock), await isBusy(writeLock)])).toEqual([
      true,
      true,
    ]);
    expect(await readLock.withLock(() => isBusy(plain))).toBe(true);
  });

  if (ordered) {
    const KINDS = {
      'a lock': (locks) => locks.getFairLock('a'),
      'a read lock': (locks) => locks.getReadWriteLock('a').readLock,
      'a semaphore of 1': (locks) => locks.getSemaphore('a', 1),
      'a semaphore of 3': (locks) => locks.getSemaphore('a', 3),
    };
    const PAIRS = [
      ['a lock', 'a semaphore of 1'],
      ['a read lock', 'a semaphore of 3'],
    ];
    for (const [held, wanted] of PAIRS.flatMap((pair) => [pair, pair.toReversed()])) {
      it(`a name in use as ${held} is refused as ${wanted}, until it is free`, async ({ locks, rival }) => {
        const body = jest.fn();
        await KINDS[held](locks).withLock(async () => {
          const calls = [
            KINDS[wanted](locks).withLock(body),
            locks.detach(() => KINDS[wanted](rival).withLock(body)),
            locks.detach(() => KINDS[wanted](rival).tryWithLock(body)),
          ];
          for (const error of await Promise.all(calls.map(failureOf))) {
            expect(error).toBeInstanceOf(LockUsageError);
            expect(error.message).toMatch(
              new RegExp(`in use as ${held}.* as ${wanted}`.replace(/read | of \d/g, '')),
            );
          }
        });
        expect(body).not.toHaveBeenCalled();
        await KINDS[wanted](rival).withLock(nothing);
      });
    }

    it('each caller of a semaphore is admitted by the capacity that it states', async ({
      locks,
      rival,
      isBusy,
      queued,
    }) => {
      const [small, large] = [locks.getSemaphore('a', 2), rival.getSemaphore('a', 4)];
      const holds = [await small.acquire(), await large.acquire(), await large.acquire()];
      expect([await small.availablePermits(), await large.availablePermits()]).toEqual([0, 1]);
      expect([await isBusy(small), await isBusy(large), await isBusy(large, { permits: 2 })]).toEqual([
        true,
        false,
        true,
      ]);
      for (const members of [
        [2, 4],
        [4, 2],
      ])
        expect(await isBusy(locks.getMultiLock(members.map((n) => locks.getSemaphore('a', n))))).toBe(true);

      const waiter = await queued(() => small.withLock(nothing));
      await holds.pop().release();
      expect((await small.inspect()).waiters).toMatchObject([{ capacity: 2 }]);
      await holds.shift().release();
      await waiter.result;
      await holds.pop().release();
    });

    it('a nested call with another capacity shares the permits around it', async ({ locks }) => {
      const [small, large] = [locks.getSemaphore('a', 1), locks.getSemaphore('a', 4)];
      await small.withLock(async ({ token }) => {
        expect(await large.withLock((inner) => inner.token)).toBe(token);
        await expect(large.withLock(nothing, { permits: 2 })).rejects.toThrow('is held with 1 permits');
      });
    });
  }

  if (!onRedis) return;

  const DATA = {
    'a string': (redis, key) => redis.set(key, 'data'),
    'a string with a TTL': (redis, key) => redis.set(key, 'data', 'EX', 600),
    'a list': (redis, key) => redis.rpush(key, 'data'),
    'a hash': (redis, key) => redis.hset(key, 'stock', '1'),
    'a hash with a TTL': (redis, key) => redis.multi().hset(key, 'user', 'ann').expire(key, 600).exec(),
  };
  for (const [what, store] of Object.entries(DATA)) {
    it(`a key that holds ${what} is refused by name, left alone, and fails nobody else`, async ({
      locks,
      redis,
      deployment,
      prefix,
    }) => {
      const key = `${prefix}{x}data`;
      const servers = ordered ? [redis] : deployment.servers.map(({ admin }) => admin);
      for (const server of servers) await store(server, key);
      const before = await servers[0].dumpBuffer(key);
      const lock = locks.getLock('{x}data');
      const [neighbour, ...errors] = await Promise.all([
        locks.getLock('{x}neighbour').withLock(() => 'served'),
        ...[
          lock.withLock(nothing),
          lock.tryAcquire(),
          lock.forceUnlock(),
          locks.getMultiLock(['a', lock]).acquire(),
        ].map(failureOf),
      ]);
      expect(neighbour).toBe('served');
      for (const error of errors) {
        expect(error).toBeInstanceOf(LockUsageError);
        expect(error.message).toContain('{x}data');
      }
      expect(await collect(locks.list())).toEqual([]);
      expect(await servers[0].dumpBuffer(key)).toEqual(before);
      for (const server of servers) await server.del(key);
    });
  }
}
