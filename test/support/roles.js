// Which server of a deployment is what, at this moment.

/** The primary that has `key`. On a quorum, the first server. */
const primaryOf = async (deployment, key) =>
  deployment.topology === 'cluster'
    ? deployment.ownerOf(await deployment.slotOf(key))
    : (await deployment.primaries())[0];

async function replicasOf({ servers }, primary) {
  const infos = await Promise.all(servers.map((server) => server.info('replication')));
  return servers.filter((_, i) => Number(infos[i].master_port) === primary.announced.port);
}

module.exports = { primaryOf, replicasOf };
