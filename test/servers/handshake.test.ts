import { inspect } from 'node:util';
import { createLocks } from 'redis-baton';
import { startCluster, startSingle } from '../support';
import { scenario, scenariosOn } from '../support/scenario';
import { expectWakeUpsByMessage, failureOf, range } from '../support/steps';

const PASSWORD = 'hunter2';
const guarded = scenariosOn(() => startSingle({ password: PASSWORD }));
const without = (command) => scenariosOn(() => startSingle({ args: ['--rename-command', command, ''] }));

async function expectRefusal(scene, redis, reason) {
  const error = await failureOf(scene.client({ redis, unavailableMs: 1000 }).getLock('a').acquire());
  expect(error).toMatchObject({ code: 'LOCK_UNAVAILABLE', message: expect.stringContaining(reason) });
  expect(inspect(error, { depth: null, showHidden: true })).not.toContain(PASSWORD);
}

for (const version of ['ioredis5', 'ioredis']) {
  const { Cluster, Redis } = require(version);
  const clientOf = ({ server }, options) => new Redis({ ...server.options, lazyConnect: true, ...options });

  guarded(`${version}: a wrong password is in no part of the error`, (scene) =>
    expectRefusal(scene, clientOf(scene, { password: `${PASSWORD}!` }), 'WRONGPASS'),
  );

  scenariosOn(() => startCluster({ password: 'other' }))(`${version}: nor is it in a Cluster`, (scene) => {
    const options = { lazyConnect: true, redisOptions: { password: PASSWORD } };
    return expectRefusal(scene, new Cluster([{ port: scene.server.port }], options), 'WRONGPASS');
  });

  without('AUTH')(`${version}: nor where a server without AUTH quotes it`, (scene) =>
    expectRefusal(scene, clientOf(scene, { password: PASSWORD, protocol: 2 }), 'unknown command'),
  );

  for (const [what, on] of Object.entries({ with: guarded, without: scenario })) {
    on(`${version}: a server at maxclients says so, ${what} a password`, async (scene) => {
      await scene.admin.config('SET', 'maxclients', 1);
      await Promise.all(range(5).map(() => expectRefusal(scene, clientOf(scene), 'max number of clients')));
    });
  }

  scenario(`${version}: a refused SELECT is an error, with or without the ready check`, async (scene) => {
    await scene.admin.acl('SETUSER', 'default', '-select');
    for (const enableReadyCheck of [true, false])
      await expectRefusal(scene, clientOf(scene, { db: 3, enableReadyCheck }), 'NOPERM');
    expect(await scene.admin.dbsize()).toBe(0);
  });
}

test('a server without INFO takes locks through a URL, after one warning', async () => {
  const single = await startSingle({ args: ['--rename-command', 'INFO', ''] });
  const codes = [];
  const locks = createLocks({ redis: single.url }).on('warning', ({ code }) => codes.push(code));
  try {
    expect(await locks.getLock('a').withLock(() => single.admin.hvals('lock:a'))).toEqual(['1']);
    expect(codes).toEqual(['REPLICAS_UNKNOWN']);
  } finally {
    await locks.close();
    await single.stop();
  }
});

for (const { what, rights = [], login = '', warnings = [] } of [
  { what: 'an ACL without INFO', rights: ['-info'], warnings: ['REPLICAS_UNKNOWN'] },
  { what: 'an ACL without CLIENT', rights: ['-client'] },
  { what: 'a password that the server does not need', login: ':spare@' },
]) {
  scenario(`with ${what}, ioredis prints nothing`, async (scene) => {
    await scene.admin.acl('SETUSER', 'default', '+@all', ...rights);
    const via = { description: { ...scene.deployment.description, nodes: [] } };
    const worker = scene.worker({ via, redis: `redis://${login}${scene.server.address}` });
    await worker.call('visit', 'a');
    await worker.call('close');
    await worker.exited;
    await scene.admin.acl('SETUSER', 'default', '+@all');
    expect(worker.stderr).toBe('');
    expect(worker.messages.flatMap(({ warning }) => warning ?? [])).toEqual(warnings);
  });
}

// Kvrocks accepts RESP3, and then sends messages that an ioredis on RESP3 does not hear.
scenario('wake-ups come over RESP2, whatever the client speaks', async (scene) => {
  const [one, other] = range(2).map(() => scene.client({ ioredis: { protocol: 3, lazyConnect: true } }));
  await expectWakeUpsByMessage(one, other);
  expect(await scene.admin.info('commandstats')).not.toContain('cmdstat_hello');
});
