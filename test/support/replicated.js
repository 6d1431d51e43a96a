// A primary with replicas and no failover. The rest is as in deployment.js.
//
//   const deployment = await startReplicated({ replicas: 2 });   // 1 by default; also args, password
//   deployment.primary; deployment.replicas[0].freeze();
const { Deployment } = require('./deployment');
const { createServers, startAll } = require('./server');
const { until } = require('./until');

/** Whether each responsive replica is in sync with a responsive primary, as both of them see it. */
async function replicasInSync(allServers) {
  const servers = allServers.filter((server) => server.responsive);
  const infos = new Map(await Promise.all(servers.map(async (s) => [s.port, await s.info('replication')])));
  return [...infos].every(([port, { role, master_link_status, master_port }]) => {
    if (role === 'master') return true;
    const primary = Object.values(infos.get(Number(master_port)) ?? {});
    return master_link_status === 'up' && primary.some((line) => line.includes(`port=${port},state=online`));
  });
}

async function createReplicated(replicaCount, options) {
  const [primary, ...replicas] = await createServers(1 + replicaCount, options);
  for (const replica of replicas) replica.configure([`replicaof ${primary.host} ${primary.port}`]);
  // The primary goes first: a replica that finds nobody waits a second before it tries again.
  await startAll([primary]);
  await startAll([primary, ...replicas], () => until(() => replicasInSync([primary, ...replicas])));
  return [primary, ...replicas];
}

class Replicated extends Deployment {
  constructor([primary, ...replicas]) {
    super('replicated', [primary, ...replicas], [primary]);
    this.primary = primary;
    this.replicas = replicas;
  }

  async healthy() {
    await until(() => replicasInSync(this.servers));
  }
}

async function startReplicated({ replicas = 1, ...options } = {}) {
  return new Replicated(await createReplicated(replicas, options));
}

module.exports = { createReplicated, replicasInSync, startReplicated };
