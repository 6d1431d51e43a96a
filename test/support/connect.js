// Makes ioredis clients from a deployment's description, in any process.
//
//   const clients = connect(description, { keyPrefix: 'app:' });   // ioredis options, for each server
//   const locks = createLocks({ ...clients.options, watchdogMs: 2000 });   // { redis } or { quorum }
//   await clients.redis.get('stock');   // in a quorum, the first server; clients.all has every one
//   clients.close();
//
// A third argument holds options for the Cluster client itself.
require('./ioredis');
const { Cluster, Redis } = require('ioredis');
const { stopWithTestFile } = require('./cleanup');

function clientsFor({ topology, nodes, natMap, name, credentials }, given, clusterOptions) {
  // ioredis otherwise keeps a timer for two seconds after disconnecting from a server that is down.
  const options = { disconnectTimeout: 0, ...given };
  const addresses = nodes.map(({ host, port }) => ({ host, port }));
  if (topology === 'sentinel')
    return [new Redis({ sentinels: addresses, name, natMap, ...credentials, ...options })];
  if (topology === 'cluster') {
    const redisOptions = { password: nodes[0].password, ...options };
    return [new Cluster(addresses, { natMap, redisOptions, ...clusterOptions })];
  }
  return nodes.map((node) => new Redis({ ...node, ...options }));
}

function connect(description, redisOptions = {}, clusterOptions = {}) {
  const all = clientsFor(description, redisOptions, clusterOptions);
  // Faults are expected here. A command that fails still rejects.
  for (const client of all) client.on('error', () => {});
  const close = () => {
    for (const client of all) client.disconnect();
    forget();
  };
  const forget = stopWithTestFile(close);
  const [redis] = all;
  return { redis, all, options: description.topology === 'quorum' ? { quorum: all } : { redis }, close };
}

module.exports = { connect };
