// What every topology has in common, and the two without replication.
//
//   const single = await startSingle({ args, password, tls });   // also .server, .admin, .url
//   const quorum = await startQuorum({ size: 5 });               // independent servers, 3 by default
//
//   deployment.description          // JSON for connect(), in this process or another
//   deployment.servers              // the data servers (server.js)
//   await deployment.primaries()    // those that are primaries now, and are neither down nor frozen
//   await deployment.healthy()      // after a fault: waits until the running servers have settled
//   await deployment.stop()
//
//   const route = await deployment.proxied();   // one proxy (proxy.js) for each server
//   connect(route.description);
//   route.blackHole(); route.heal();            // any fault of proxy.js, on all of them
//   route.proxyOf(server).cut();                // or on one; also route.proxies
const { HOST } = require('./ports');
const { Traps, startProxy } = require('./proxy');
const { createServers, startAll } = require('./server');

class Deployment {
  /** Sentinels: processes that hold no data. */
  sentinels = [];
  #routes = [];

  constructor(topology, servers, entryPoints = servers) {
    this.topology = topology;
    this.servers = servers;
    this.description = {
      topology,
      nodes: entryPoints.map(({ host, port, credentials }) => ({ host, port, ...credentials })),
    };
  }

  async primaries() {
    const servers = this.servers.filter((server) => server.responsive);
    const infos = await Promise.all(servers.map((server) => server.info('replication')));
    return servers.filter((_, index) => infos[index].role === 'master');
  }

  async healthy() {}

  async proxied() {
    const traps = new Traps();
    const targets = [...this.servers, ...this.sentinels];
    const proxies = await Promise.all(targets.map((target) => startProxy(target, traps)));
    const proxyOf = ({ port }) => proxies.find((proxy) => proxy.target.port === port);
    const onAll =
      (method) =>
      (...args) =>
        Promise.all(proxies.map((proxy) => proxy[method](...args))).then(() => {});
    const route = {
      proxies,
      proxyOf,
      description: {
        ...this.description,
        nodes: this.description.nodes.map((node) => ({ ...node, port: proxyOf(node).port })),
        natMap: Object.fromEntries(targets.map((s) => [s.address, { host: HOST, port: proxyOf(s).port }])),
      },
      // The proxies share these two, so each fires once, on whichever sees the request.
      loseNextReply: (match) => proxies[0].loseNextReply(match),
      holdNextRequest: (match) => proxies[0].holdNextRequest(match),
      cut: onAll('cut'),
      cutSubscribers: onAll('cutSubscribers'),
      refuse: onAll('refuse'),
      blackHole: onAll('blackHole'),
      setLatency: onAll('setLatency'),
      heal: onAll('heal'),
      stop: onAll('stop'),
    };
    this.#routes.push(route);
    return route;
  }

  async stop() {
    await Promise.all([...this.#routes, ...this.sentinels, ...this.servers].map((part) => part.stop()));
  }
}

async function startSingle(options) {
  const [server] = await startAll(await createServers(1, options));
  return Object.assign(new Deployment('single', [server]), { server, admin: server.admin, url: server.url });
}

async function startQuorum({ size = 3, ...options } = {}) {
  return new Deployment('quorum', await startAll(await createServers(size, options)));
}

module.exports = { Deployment, startQuorum, startSingle };
