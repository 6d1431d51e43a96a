// The ACL commands are read from the docs.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { until } from '../support';
import { expectExclusion, expectFullSharing, expectJavaToWakeNode } from './hand-overs';
import { Setting } from './setting';

const doc = (page: string) => readFileSync(join(__dirname, '../../docs', page), 'utf8');
const rightsIn = (page: string) => /^ACL SETUSER locks ([^`]+)/m.exec(doc(page))![1]!.trim().split(/\s+/);
const inCluster = /In Cluster, add `([^`]+)`/.exec(doc('redisson-interop.md'))![1]!.split(' ');

describe.each(['single', 'cluster'])('a user with the rights that the docs give (%s)', (topology) => {
  const setting = new Setting(topology);

  test.each(['lock:', ''])('shares every kind under the prefix "%s"', async (prefix) => {
    const rights = [...rightsIn('deployment.md'), ...rightsIn('redisson-interop.md')]
      .concat(
        topology === 'cluster' && (await setting.hasShardedChannels())
          ? ['+cluster|slots', ...inCluster]
          : ['+cluster'],
      )
      .map((right) => right.replace(/(?<=^[~&]|[:{])lock:/, prefix))
      // Redis refuses further patterns of keys after one that matches them all.
      .filter((right) => prefix || !/^~./.test(right));
    const admins = setting.deployment.servers.map(({ admin }: any) => admin);
    for (const admin of admins)
      await admin.acl('SETUSER', 'locks', 'reset', ...rights, ...(prefix ? [] : ['~*']));
    const locks = setting.open(
      { prefix },
      { username: 'locks', password: 'PASSWORD' },
      { lazyConnect: true },
    );

    // The second name keeps a channel in use, so that the first is given up by UNSUBSCRIBE.
    const [name, busy] = ['goods', 'busy:{goods}'];
    const java = (kind: string, of = name) => setting.java.lock(prefix + of, kind);
    const keeper = java('fair', busy);
    await keeper.lock();
    const waiting = locks.getFairLock(busy).withLock(() => {});

    await expectFullSharing(setting, java('fenced'), locks.getLock(name), prefix + name);
    await expectJavaToWakeNode(java('fair'), locks.getFairLock(name));
    const { readLock, writeLock } = locks.getReadWriteLock(name);
    await expectExclusion(java('read'), writeLock);
    await expectJavaToWakeNode(java('write'), readLock);
    const [hold, fair] = [await locks.getFairLock(name).acquire(), java('fair')];
    const entering = fair.lock();
    await until(() => fair.isAsleep());
    await hold.release();
    await entering;
    await fair.unlock();

    await until(async () => (await setting.channels()).every((channel) => channel.includes(busy)));
    await keeper.unlock();
    await waiting;
    const log = (await Promise.all(admins.map((admin: any) => admin.acl('LOG')))).flat() as string[][];
    const refused = log.map((entry) => entry[entry.indexOf('object') + 1]!);
    // ioredis announces its version.
    expect(refused.filter((object) => !/^client(\|(setinfo|maint_notifications))?$/.test(object))).toEqual(
      [],
    );
  });
});
