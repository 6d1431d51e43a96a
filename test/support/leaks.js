// The check that ends every test. Both forms wait a little for releases in flight, then name what is left.
//
//   await assertNoKeysLeft(deployment);   // with clients still open: no key but the token counters and the record of a grace
//   await assertNoLeaks(deployment);      // after close(): also no channel and no connection of the library
//
// Options: { dataKeys: ['stock', /^account:/] } for the test's own keys, and { timeoutMs }.
// A single server from startServer() will do in place of a deployment.
const { until } = require('../../.cache/build/testbed');

const PERMANENT = /~baton:(\{\w+\})?(token|grace)$/;
const RECEIPTS = /~baton:.*:receipts$/s;

/** A latch leaves its receipts for a minute. */
const isFading = async (admin, key) => {
  const ttl = RECEIPTS.test(key) ? await admin.pttl(key) : -1;
  return ttl !== -1 && ttl <= 60_000;
};

/** A ledger's entries of holds that ran out stay until later holds take them out. */
async function withoutSpent(admin, keys) {
  const isLive = async (key) =>
    !/~baton:(\{\w+\})?ledger$/.test(key) ||
    (await admin.zrange(key, 0, -1)).some((entry) => /\d+$/.exec(entry)[0] > Date.now());
  const live = await Promise.all(keys.map(async (key) => !(await isFading(admin, key)) && isLive(key)));
  return keys.filter((_, i) => live[i]);
}

async function keysOn(server) {
  const databases = Object.keys(await server.info('keyspace')).map((name) => Number(name.slice('db'.length)));
  const keys = await Promise.all(
    databases.map(async (db) => {
      if (db === 0) return withoutSpent(server.admin, await server.admin.keys('*'));
      const client = server.admin.duplicate({ db });
      return client.keys('*').finally(() => client.disconnect());
    }),
  );
  return keys.flat();
}

async function leftKeys(deployment, dataKeys) {
  const expected = (key) => [PERMANENT, ...dataKeys].some((data) => data === key || data.test?.(key));
  const primaries = (await deployment.primaries?.()) ?? [deployment];
  const keys = (await Promise.all(primaries.map(keysOn))).flat();
  return keys.filter((key) => !expected(key)).map((key) => `key ${JSON.stringify(key)}`);
}

async function leftConnections(deployment) {
  const servers = deployment.servers ? [...deployment.servers, ...deployment.sentinels] : [deployment];
  const left = [];
  for (const server of servers.filter(({ responsive }) => responsive)) {
    const clients = (await server.admin.client('LIST')).split('\n');
    left.push(
      ...clients.filter((line) => line.includes(' name=redis-baton ')).map((line) => `connection ${line}`),
    );
    if (deployment.sentinels?.includes(server)) continue;
    const channels = await server.admin.pubsub('CHANNELS', '*~baton:*');
    left.push(...channels.map((channel) => `channel ${JSON.stringify(channel)}`));
  }
  return left;
}

async function untilNone(find, timeoutMs = 3000) {
  const none = async () => {
    const left = await find();
    if (left.length > 0) throw new Error(`${left.length} left\n${left.slice(0, 20).join('\n')}`);
    return true;
  };
  await until(none, { timeoutMs, what: 'leaks to go' });
}

const assertNoKeysLeft = (deployment, { dataKeys = [], timeoutMs } = {}) =>
  untilNone(() => leftKeys(deployment, dataKeys), timeoutMs);

const assertNoLeaks = (deployment, { dataKeys = [], timeoutMs } = {}) =>
  untilNone(
    async () => [...(await leftKeys(deployment, dataKeys)), ...(await leftConnections(deployment))],
    timeoutMs,
  );

module.exports = { assertNoKeysLeft, assertNoLeaks };
