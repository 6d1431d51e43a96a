import {
  TOPOLOGIES,
  assertNoLeaks,
  connect,
  startCluster,
  startDeployment,
  startSentinel,
  startSingle,
  until,
} from '..';

test.concurrent.each(TOPOLOGIES)(
  '%s is reached only through its proxies, and its leaks are seen',
  async (topology) => {
    const deployment = await startDeployment(topology, { password: 'a secret' });
    const route = await deployment.proxied();
    const clients = connect(JSON.parse(JSON.stringify(route.description)), { connectionName: 'redis-baton' });
    const lost = route.loseNextReply('counter');
    expect(await clients.redis.incr('counter')).toBe(2);
    await lost;

    await expect(assertNoLeaks(deployment, { timeoutMs: 0 })).rejects.toThrow(/key "counter"\nconnection/);
    clients.close();
    await assertNoLeaks(deployment, { dataKeys: ['counter'] });
    await deployment.stop();
  },
);

test.concurrent('a restart keeps data only when asked to, also over TLS', async () => {
  const deployment = await startSingle({ tls: true });
  const { server, admin } = deployment;
  await admin.set('a', '1');
  await server.restart({ keepData: true });
  expect(await admin.get('a')).toBe('1');
  await server.restart();
  await assertNoLeaks(deployment);
  await deployment.stop();
});

test.concurrent('a server that cannot start says why', async () => {
  await expect(startSingle({ args: ['--no-such-setting', '1'] })).rejects.toThrow(/no-such-setting/);
});

test.concurrent('Sentinel fails over, and the old primary rejoins as a replica', async () => {
  const deployment = await startSentinel();
  const { from, to } = await deployment.failover();
  await deployment.rejoin(from);
  expect(await from.info('replication')).toMatchObject({ master_port: String(to.port) });
  await assertNoLeaks(deployment);
  await deployment.stop();
});

test.concurrent('a key follows a slot migration and a Cluster failover', async () => {
  const cluster = await startCluster({ replicas: 1 });
  const slot = await cluster.slotOf('a');
  await (await cluster.ownerOf(slot)).admin.set('a', '1');
  const moved = await cluster.migrateSlot(slot);
  expect(await moved.to.admin.get('a')).toBe('1');
  await until(() =>
    moved.to.admin
      .pipeline()
      .set('a', '2')
      .wait(1, 100)
      .exec()
      .then((replies) => replies[1][1]),
  );

  const { from, to } = await cluster.failover(moved.to);
  await cluster.rejoin(from);
  expect(await to.admin.getdel('a')).toBe('2');
  await assertNoLeaks(cluster);
  await cluster.stop();
});
