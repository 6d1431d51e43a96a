import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { createLocks } from 'redis-baton';
import { assertNoLeaks, connect, startCluster, startDeployment, startServer } from '../support';
import { temporaryFolder } from '../support/cleanup';
import { BATON, useRedis } from '../cli/harness';

const PASSWORD = 'hunter2,/@x';
const world = useRedis({ password: PASSWORD });
const { baton } = world;

test.each(['cluster', 'sentinel', 'quorum'])('--%s lists and runs', async (topology) => {
  const deployment = await startDeployment(topology, { password: PASSWORD });
  const { nodes, name } = deployment.description;
  const urls = nodes.map(({ host, port }) => `redis://:${encodeURIComponent(PASSWORD)}@${host}:${port}`);
  const where = ['--url', urls.join(), `--${topology}`, ...(name ? [name] : [])];
  const clients = connect(deployment.description);
  const locks = createLocks(clients.options);
  if (topology === 'cluster') {
    const { result } = baton(['list', '--url', urls[0]]);
    expect(await result).toMatchObject({ code: 69, stderr: expect.stringContaining('add --cluster') });
  }
  await locks.getMultiLock(['a', 'b', 'c']).acquire();

  const [listed, free, busy] = await Promise.all(
    [['list', '--json'], ...['d', 'a'].map((lock) => ['run', lock, '--wait', '0', '--', 'true'])].map(
      (args) => baton([...where, ...args]).result,
    ),
  );
  expect(
    JSON.parse(listed.stdout)
      .map(({ name }) => name)
      .slice(0, 3),
  ).toEqual(['a', 'b', 'c']);
  expect([free.code, busy.code]).toEqual([0, 75]);

  await locks.close({ drainMs: 0 });
  clients.close();
  await assertNoLeaks(deployment);
  await deployment.stop();
});

test('--cluster asks for the database of its URLs, and takes no lock in another', async () => {
  const cluster = await startCluster();
  const [one, other] = cluster.servers.map(({ url }) => url);
  const run = (urls) => baton(['run', 'a', '--cluster', '--url', urls, '--', 'true']).result;
  const [chosen, mixed] = await Promise.all([run(`${one}/3`), run(`${one}/3,${other}/4`)]);
  const databases = await Promise.all(
    cluster.servers.map(async (server) => Object.keys(await server.info('keyspace'))),
  );
  await cluster.stop();
  // Valkey 9 can be given several databases in a Cluster, but has one by default.
  expect(chosen).toMatchObject({ code: 69, stderr: expect.stringMatching(/SELECT is not allowed|DB index/) });
  expect(mixed).toMatchObject({ code: 64, stderr: expect.stringContaining('different databases') });
  expect(databases.flat()).toEqual([]);
});

test('--cluster works over TLS where the certificate names only the host', async () => {
  const folder = temporaryFolder();
  const certificate = join(folder.path, 'cert.pem');
  // A Cluster of one node, which announces its address.
  const server = await startServer({
    tls: true,
    config: [
      'cluster-enabled yes',
      'tls-cluster yes',
      'tls-ca-cert-file cert.pem',
      'cluster-announce-ip 127.0.0.1',
    ],
  });
  await server.admin.call('CLUSTER', 'ADDSLOTS', ...Array(16_384).keys());
  // Redis 6.2 sets one option at a time, and each must fit the other, so the key stays the same.
  const key = join((await server.admin.config('GET', 'dir'))[1], 'key.pem');
  const request = 'req -x509 -days 2 -subj /CN=localhost -addext subjectAltName=DNS:localhost';
  execFileSync('openssl', [...request.split(' '), '-key', key, '-out', certificate], { stdio: 'pipe' });
  await server.admin.config('SET', 'tls-cert-file', certificate);
  const run = (host) =>
    world.start(
      [
        ...BATON,
        'run',
        'a',
        '--cluster',
        '--timeout',
        host === 'localhost' ? '10s' : '1s',
        '--url',
        `rediss://${host}:${server.port}`,
        '--',
        'true',
      ],
      { NODE_EXTRA_CA_CERTS: certificate },
    ).result;
  const [byName, byAddress] = await Promise.all([run('localhost'), run(server.host)]);
  await server.stop();
  folder.remove();
  expect(byName).toMatchObject({ code: 0, stderr: '' });
  expect(byAddress).toMatchObject({
    code: 69,
    stderr: expect.stringContaining('does not match certificate'),
  });
});
