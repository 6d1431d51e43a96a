// What every topology has in common, and the two without replication.
//
//   const single = await startSingle({ args, password, tls });   // also .server, .admin, .url
//   const quorum = await startQuorum({ size: 5 });               // independent servers, 3 by default
//
//   deployment.description          // JSON for connect(), in this process or another
//   deployment.servers              // the data servers (server.ts)
//   await deployment.primaries()    // those that are primaries now, and are neither down nor frozen
//   await deployment.healthy()      // after a fault: waits until the running servers have settled
//   await deployment.stop()
//
//   const route = await deployment.proxied();   // one proxy (proxy.ts) for each server
//   connect(route.description);
//   route.blackHole(); route.heal();            // any fault of proxy.ts, on all of them
//   route.proxyOf(server).cut();                // or on one; also route.proxies
import type { Redis } from 'ioredis';
import { HOST } from './ports';
import { Traps, startProxy, type FaultProxy } from './proxy';
import {
  createServers,
  startAll,
  startServer,
  type Address,
  type Credentials,
  type Server,
  type ServerOptions,
} from './server';

export type Topology = 'single' | 'replicated' | 'sentinel' | 'cluster' | 'quorum';

export interface Description {
  topology: Topology;
  /** Where a client begins. */
  nodes: (Address & Credentials)[];
  natMap?: Record<string, Address>;
  /** Under Sentinel, the primary's name and its credentials. */
  name?: string;
  credentials?: Credentials;
}

type Fault = 'cut' | 'cutSubscribers' | 'refuse' | 'blackHole' | 'setLatency' | 'heal' | 'stop';
type OnAll<Method extends Fault> = (...args: Parameters<FaultProxy[Method]>) => Promise<void>;

export type Route = { [Method in Fault]: OnAll<Method> } & Pick<
  FaultProxy,
  'loseNextReply' | 'holdNextRequest'
> & {
    proxies: FaultProxy[];
    proxyOf: (server: Address) => FaultProxy;
    description: Description;
  };

export type Single = Deployment & { server: Server; admin: Redis; url: string };

export class Deployment {
  readonly topology: Topology;
  readonly servers: Server[];
  readonly description: Description;
  /** Sentinels: processes that hold no data. */
  readonly sentinels: Server[];
  #routes: Route[] = [];

  constructor(topology: Topology, servers: Server[], entryPoints = servers, sentinels: Server[] = []) {
    this.topology = topology;
    this.servers = servers;
    this.sentinels = sentinels;
    this.description = {
      topology,
      nodes: entryPoints.map(({ host, port, credentials }) => ({ host, port, ...credentials })),
      ...(servers[0]!.links && { natMap: this.#natMap((server) => server) }),
    };
  }

  async primaries(): Promise<Server[]> {
    const servers = this.servers.filter((server) => server.responsive);
    const infos = await Promise.all(servers.map((server) => server.info('replication')));
    return servers.filter((_, index) => infos[index]!.role === 'master');
  }

  async healthy(): Promise<void> {}

  /** These three need `linked: true`. See links.ts. */
  partition(side: Server[], others = this.#members.filter((member) => !side.includes(member))): void {
    for (const one of side) {
      for (const other of others) {
        one.links!.block(other.announced.port);
        other.links!.block(one.announced.port);
      }
    }
  }

  lag(replica: Server, ms: number): void {
    for (const server of this.servers) server.links!.lag(replica.announced.port, ms);
  }

  async reconnect(): Promise<void> {
    await Promise.all(this.#members.map((member) => member.links!.heal()));
  }

  async proxied(): Promise<Route> {
    const traps = new Traps();
    const proxies = await Promise.all(this.#members.map((target) => startProxy(target, traps)));
    const proxyOf = ({ port }: Address): FaultProxy => proxies.find((proxy) => proxy.target.port === port)!;
    const onAll =
      <Method extends Fault>(method: Method): OnAll<Method> =>
      (...args) =>
        Promise.all(proxies.map((proxy) => Reflect.apply(proxy[method], proxy, args))).then(() => {});
    const route: Route = {
      proxies,
      proxyOf,
      description: {
        ...this.description,
        nodes: this.description.nodes.map((node) => ({ ...node, port: proxyOf(node).port })),
        natMap: this.#natMap(proxyOf),
      },
      // The proxies share these two, so each fires once, on whichever sees the request.
      loseNextReply: (match) => proxies[0]!.loseNextReply(match),
      holdNextRequest: (match) => proxies[0]!.holdNextRequest(match),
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

  async stop(): Promise<void> {
    await Promise.all([...this.#routes, ...this.sentinels, ...this.servers].map((part) => part.stop()));
  }

  get #members(): Server[] {
    return [...this.servers, ...this.sentinels];
  }

  #natMap(wayTo: (server: Server) => Address): Record<string, Address> {
    return Object.fromEntries(
      this.#members.map((server) => [
        `${HOST}:${server.announced.port}`,
        { host: HOST, port: wayTo(server).port },
      ]),
    );
  }
}

export async function startSingle(options?: ServerOptions): Promise<Single> {
  const server = await startServer(options);
  return Object.assign(new Deployment('single', [server]), { server, admin: server.admin, url: server.url });
}

export async function startQuorum({
  size = 3,
  ...options
}: ServerOptions & { size?: number } = {}): Promise<Deployment> {
  return new Deployment('quorum', await startAll(await createServers(size, options)));
}
