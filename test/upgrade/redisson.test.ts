// Both versions with `redisson: true`, as during a deploy.
import { sharesLatches } from './latches';
import { besideRelease } from './sides';
import { expectRising, expectServedInOrder, holdersSeenBy, queue } from './steps';

// A latch's marker stays for a minute.
const bothWays = besideRelease('single', { redisson: true }, [/:marker$/]);

bothWays('exclusive locks keep one order and rising tokens across the versions', async ({ one, other }) => {
  const hold = await one.acquire('fair');
  const sides = [other, one, one, other, other, one];
  const waits = await queue(
    other,
    sides.map((side) => [side, 'fair']),
  );
  await expectServedInOrder(one, hold, sides, waits);

  const plain = await one.acquire('relay');
  expect(await other.isBusy('relay')).toBe(true);
  await one.release(plain);
});

bothWays("readers of both versions share, and a writer follows, in Java's modes", async (scene) => {
  const { one, other, redis, prefix } = scene;
  const mode = () => redis.hget(`${prefix}a`, 'mode');
  const reads = [await one.acquire('read'), await other.acquire('read')];
  const [write] = await queue(one, [[other, 'write']], 'read');
  await other.release(reads[1]);
  expect([await mode(), await holdersSeenBy(other, 'read')]).toEqual(['read', [one.pid]]);
  await one.release(reads[0]);
  expectRising([...reads, await write].map(({ token }) => token));
  expect([await mode(), await one.isBusy('read')]).toEqual(['write', true]);
  await other.release(await write);
});

bothWays(
  "a writer that the other version resumes keeps Java's mode",
  async ({ one, other, redis, prefix }) => {
    const resumed = await other.resume(await one.exportHold(await one.acquire('write')));
    expect([await redis.hget(`${prefix}a`, 'mode'), await one.isBusy('read')]).toEqual(['write', true]);
    await other.release(resumed);
  },
);

sharesLatches(bothWays);
