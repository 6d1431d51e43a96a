// Both versions with `redisson: true`, as during a deploy.
import { installRelease, until } from '../support';
import { scenario } from '../support/scenario';

let released;
// The first run builds the release.
beforeAll(() => void (released = require(installRelease())), 300_000);

scenario('exclusive locks keep one order and rising tokens across the versions', async (scene) => {
  const before = released.createLocks({ redis: scene.deployment.url, redisson: true });
  const now = scene.client({ redisson: true });
  try {
    const hold = await now.getFairLock('a').acquire();
    const turns = [];
    for (const locks of [before, now, now, before, before, now]) {
      turns.push(locks.getFairLock('a').withLock(({ token }) => token));
      await until(async () => (await before.getLock('a').inspect()).waiters.length === turns.length);
    }
    await hold.release();
    const tokens = [hold.token, ...(await Promise.all(turns))];
    expect(tokens).toEqual([...new Set(tokens)].sort((a, b) => a - b));
    await before.getLock('a').withLock(async () => expect(await now.getLock('a').tryAcquire()).toBeNull());
    await now.getLock('a').withLock(async () => expect(await before.getLock('a').tryAcquire()).toBeNull());
  } finally {
    await before.close();
  }
});
