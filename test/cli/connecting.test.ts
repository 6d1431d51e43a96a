import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { createLocks } from 'redis-baton';
import { assertNoLeaks, connect, startCluster, startDeployment, startServer } from '../support';
import { temporaryFolder } from '../support/cleanup';
import { BATON, useRedis } from './harness';

const PASSWORD = 'hunter2,/@x';
const world = useRedis({ password: PASSWORD });
const { baton } = world;

test('passwords are never printed', async () => {
  const { address, url } = world.redis.server;
  const cases = [
    [69, ['list', '--url', `redis://:hunter2@${address}`], 'Check the user name and password'],
    [64, ['list', '--url', `redis://:hunter2#@${address}`], 'not a Redis URL'],
    [64, ['list', '--url', `redis://:hunter2%@${address}`], 'not a Redis URL'],
    [64, ['list', `--ulr=${url}`], "unknown option '--ulr=***'"],
    [64, [url, 'list'], "unknown command '***'"],
    [0, ['--help'], 'REDIS_URL'],
  ];
  for (const [code, args, message] of cases) {
    const result = await baton(args).result;
    expect(result.code).toBe(code);
    expect(result.stdout + result.stderr).toContain(message);
    expect(result.stdout + result.stderr).not.toContain('hunter2');
  }
});

test('a server that is down or frozen gives 69 and one line, and the command does not run', async () => {
  const server = await startServer();
  const attempt = () =>
    baton(['run', 'a', '--url', server.url, '--timeout', '300ms', '--', 'echo', 'ran']).result;
  const unreachable = { code: 69, stdout: '', stderr: expect.stringMatching(/^redis-baton: Redis .*\n$/) };
  server.freeze();
  expect(await attempt()).toMatchObject(unreachable);
  await server.kill();
  expect(await attempt()).toMatchObject(unreachable);
  await server.stop();
});

test('--redisson looks at keys with no prefix', async () => {
  await world.redis.admin
    .multi()
    .hset('java', '8743c9c0-0795-4907-87fd-6c719a6b4586:1', 1)
    .pexpire('java', 30_000)
    .exec();
  const { stdout } = await baton(['unlock', 'java', '--force', '--redisson']).result;
  expect(stdout).toContain('held by Redisson owner 8743c9c0-0795-4907-87fd-6c719a6b4586:1');
});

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
