import { aborted, locked, times } from '../tools';

function expectRising(tokens) {
  expect(tokens.filter((token) => !Number.isSafeInteger(token))).toEqual([]);
  expect(tokens).toEqual([...new Set(tokens)].sort((a, b) => a - b));
}

const tokenOf = ({ token }) => token;

export function tokens({ it, slow, onRedis }) {
  it('rise from hold to hold, whatever the client, the kind or the style', async ({ locks, rival }) => {
    const lock = locks.getLock('a');
    const viaHandle = (hold) => hold.release().then(() => hold.token);
    expectRising([
      await lock.withLock(tokenOf),
      (await rival.getLock('a').tryWithLock(tokenOf)).value,
      await lock.acquire({ leaseMs: 10_000 }).then(viaHandle),
      await rival.getReadWriteLock('a').writeLock.tryAcquire().then(viaHandle),
      await locked(locks, lock, () => lock.withLock(tokenOf)),
      await rival.getMultiLock(['0', 'a']).withLock((hold) => hold.tokens.a),
      (await locks.once('a', tokenOf, { keepMs: 0 })).value,
    ]);
  });

  it('rise through hand-overs and relays', async ({ locks, rival }) => {
    const seen = [];
    await times(100, (i) => [locks, rival][i % 2].getLock('a').withLock(({ token }) => seen.push(token)));
    expect(seen).toHaveLength(100);
    expectRising(seen);
  });

  it('rise after a forced unlock', async ({ locks, rival }) => {
    const hold = await locks.getLock('a').acquire();
    await rival.getLock('a').forceUnlock();
    expectRising([hold.token, await rival.getLock('a').withLock(tokenOf)]);
    await aborted(hold.signal);
  });

  it('rise from one client to its successor', async ({ locks, clients }) => {
    const first = await locks.getLock('a').withLock(tokenOf);
    await locks.close();
    expectRising([first, await clients(1)[0].getLock('a').withLock(tokenOf)]);
  });

  slow('rise after expiry', async ({ locks, rival }) => {
    const hold = await locks.getLock('a').acquire({ leaseMs: 1000 });
    expectRising([hold.token, await rival.getLock('a').withLock(tokenOf)]);
  });

  if (!onRedis) return;

  it('rise after FLUSHALL', async ({ locks, deployment }) => {
    const seen = [];
    const take = () => locks.getLock('a').withLock(({ token }) => seen.push(token));
    await times(5, take);
    for (const { admin } of await deployment.primaries()) await admin.flushall();
    await take();
    expectRising(seen);
  });

  it('need one counter, or one for each slot in Cluster, however many names there were', async ({
    locks,
    deployment,
    prefix,
  }) => {
    await times(50, (i) => locks.getLock(`{tag}${i}`).withLock(tokenOf));
    for (const { admin } of await deployment.primaries())
      expect((await admin.keys(`${prefix}*token`)).length).toBeLessThanOrEqual(1);
  });
}
