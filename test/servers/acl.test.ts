import { startCluster, until } from '../support';
import { scenario, scenariosOn } from '../support/scenario';
import { lineUp, useEverything } from '../support/steps';

const LEAST_RIGHTS =
  '~lock:* resetchannels &lock:~baton:* -@all +evalsha +eval +script|load +info +wait +ping +scan +subscribe ' +
  '+publish +pubsub|numsub +client|setname +time +get +set +exists +del +unlink +pexpire +pttl +hset +hget ' +
  '+hmget +hdel +hexists +hincrby +hrandfield +hscan +zadd +zrem +zscore +zcard +zrange +zrangebyscore';

/** Gives the options for a client of a new user. */
async function addUser(admin, rights) {
  await admin.acl('SETUSER', 'locker', 'on', '>secret', ...rights.split(' '));
  return { ioredis: { username: 'locker', password: 'secret' } };
}

/** What Redis has refused, but for the version that ioredis announces. */
async function denials(admin) {
  const objects = (await admin.acl('LOG')).map((entry) => entry[entry.indexOf('object') + 1]);
  return objects.filter((object) => !/^client(\|(setinfo|maint_notifications))?$/.test(object));
}

scenario('everything works for a user with the least rights', async (scene) => {
  const user = await addUser(scene.admin, LEAST_RIGHTS);
  const [one, other] = [scene.client(user), scene.client(user)];
  await one.getLock('a').withLock(() => scene.admin.script('FLUSH'));
  await useEverything(one, other);
  const latch = one.getCountDownLatch('latch');
  await latch.trySetCount(1);
  await Promise.all([latch.wait(), latch.inspect(), other.getCountDownLatch('latch').countDown()]);
  expect(await denials(scene.admin)).toEqual([]);
  expect(scene.warnings).toEqual([]);
});

scenario('a latch that is shared with Java needs two more commands and its channel', async (scene) => {
  const user = await addUser(
    scene.admin,
    `${LEAST_RIGHTS} +decr +unsubscribe &redisson_countdownlatch__channel__*`,
  );
  const latch = scene.client({ ...user, redisson: true, prefix: 'lock:' }).getCountDownLatch('a');
  const untilChannels = (count) =>
    until(async () => (await scene.admin.pubsub('CHANNELS', 'redisson*')).length === count, {
      timeoutMs: 15_000,
    });
  await latch.trySetCount(1);
  await Promise.all([latch.wait(), untilChannels(1).then(() => latch.countDown())]);
  await untilChannels(0);
  expect(await denials(scene.admin)).toEqual([]);
});

scenariosOn(() => startCluster())('in a Cluster, one more right is enough', async (scene) => {
  const admins = scene.deployment.servers.map(({ admin }) => admin);
  const [user] = await Promise.all(admins.map((admin) => addUser(admin, `${LEAST_RIGHTS} +cluster|slots`)));
  // The user's own client, once connected, would need more.
  const options = { ...user, cluster: { lazyConnect: true } };
  await useEverything(scene.client(options), scene.client(options));
  expect((await Promise.all(admins.map(denials))).flat()).toEqual([]);
});

for (const rights of ['~* +@all resetchannels', '~* &* +@all -@pubsub']) {
  scenario(`with ${rights}, waiters are served by heartbeat, after one warning a client`, async (scene) => {
    const user = await addUser(scene.admin, rights);
    const [one, other] = [scene.client(user).getFairLock('a'), scene.client(user).getFairLock('a')];
    const hold = await one.acquire();
    const { served } = await lineUp([other, one, other]);
    await hold.release();
    expect(await served).toEqual([0, 1, 2]);
    expect(scene.warningCodes).toEqual(['NO_CHANNEL_ACCESS', 'NO_CHANNEL_ACCESS']);
    expect(scene.warnings[0].message).toContain('&lock:~baton:* +subscribe +publish');
  });
}

for (const rights of ['~other:* &* +@all', '~* &* +@all -@scripting']) {
  scenario(`with ${rights}, a call fails without waiting and names the refusal`, async (scene) => {
    const user = await addUser(scene.admin, rights);
    const lock = scene.client({ ...user, unavailableMs: 600_000 }).getLock('a');
    await expect(lock.acquire()).rejects.toMatchObject({
      code: 'LOCK_UNAVAILABLE',
      message: expect.stringContaining('NOPERM'),
    });
  });
}

scenario('a server without INFO works, after one warning', async (scene) => {
  const { ioredis } = await addUser(scene.admin, '~* &* +@all -info');
  const lock = scene.client({ ioredis: { ...ioredis, enableReadyCheck: false } }).getLock('a');
  await lock.withLock(() => scene.admin.client('KILL', 'USER', 'locker'));
  await lock.withLock(() => {});
  expect(scene.warnings).toMatchObject([
    { code: 'REPLICAS_UNKNOWN', message: expect.stringContaining('INFO') },
  ]);
});
