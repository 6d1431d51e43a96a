import { scenario } from '../support/scenario';
import { aborted, failureOf } from '../support/steps';

const DATA = {
  'a string': [['set', 'lock:a', 'data']],
  'a string with a TTL': [['set', 'lock:a', 'data', 'PX', 600_000]],
  'a list': [['rpush', 'lock:a', 'data']],
  'a hash': [['hset', 'lock:a', 'stock', '1']],
  'a hash with a TTL': [
    ['hset', 'lock:a', 'stock', '1'],
    ['pexpire', 'lock:a', 600_000],
  ],
};
const REFUSAL = { code: 'LOCK_USAGE', message: expect.stringContaining('"lock:a", which holds other data') };

for (const [what, commands] of Object.entries(DATA)) {
  scenario(`a key that holds ${what} is refused and left alone`, async (scene) => {
    const { admin } = scene;
    await admin.multi(commands).exec();
    const snapshot = async () => [
      await admin.dumpBuffer('lock:a'),
      Math.round((await admin.pttl('lock:a')) / 300_000),
    ];
    const before = await snapshot();
    const locks = scene.client();
    const lock = locks.getFairLock('a');

    for (const call of [
      () => lock.acquire(),
      () => lock.tryAcquire(),
      () => lock.forceUnlock(),
      () => lock.inspect(),
      () => locks.getReadWriteLock('a').readLock.acquire(),
      () => locks.getSemaphore('a', 2).acquire(),
      () => locks.getMultiLock(['0', 'a']).acquire(),
      () => locks.once('a', () => {}, { keepMs: 1000 }),
    ]) {
      expect(await failureOf(call())).toMatchObject(REFUSAL);
    }
    expect(await snapshot()).toEqual(before);
    scene.dataKeys.push('lock:a');
  });
}

scenario('one bad key fails only its own caller', async (scene) => {
  await scene.admin.mset('lock:a', 'data', 'lock:~baton:b:queue', 'data');
  const locks = scene.client();
  const calls = ['before', 'a', 'b', 'after'].map((name) =>
    locks.getReadWriteLock(name).readLock.withLock(() => name),
  );
  expect(await Promise.allSettled(calls)).toMatchObject([
    { value: 'before' },
    { reason: REFUSAL },
    { reason: { lockName: 'b' } },
    { value: 'after' },
  ]);
  expect(await scene.admin.mget('lock:a', 'lock:~baton:b:queue')).toEqual(['data', 'data']);
  scene.dataKeys.push('lock:a', 'lock:~baton:b:queue');
});

scenario('a hold whose key is overwritten is lost, and the new data stays', async (scene) => {
  const hold = await scene.client({ watchdogMs: 6000 }).getLock('a').acquire();
  await scene.admin.set('lock:a', 'data');
  expect(await aborted(hold.signal)).toMatchObject({ code: 'LOCK_LOST', reason: 'gone' });
  await expect(hold.release()).rejects.toMatchObject({ code: 'LOCK_LOST' });
  expect([await scene.admin.get('lock:a'), await scene.admin.pttl('lock:a')]).toEqual(['data', -1]);
  scene.dataKeys.push('lock:a');
});
