// A primary, two replicas and three Sentinels. The rest is as in deployment.ts.
//
//   const deployment = await startSentinel({ downAfterMs: 1000 });   // also args, password
//   const primary = await deployment.primary();
//   const { from, to } = await deployment.failover();   // kills the primary and waits for its successor
//   await deployment.rejoin(from);                      // brings it back as a replica
//
// failover({ crash: false }) asks a Sentinel instead. The old primary then takes writes, which will be lost,
// until Sentinel demotes it some ten seconds later or rejoin() does so at once.
import { Deployment } from './deployment';
import { sentinelIdFor } from './links';
import { createReplicated, replicasInSync, type PrimaryFirst } from './replicated';
import { createServers, startAll, type Server, type ServerOptions } from './server';
import { until } from './until';

const NAME = 'primary';
const FAILOVER = { timeoutMs: 45_000, intervalMs: 25 };

class SentinelDeployment extends Deployment {
  constructor(servers: PrimaryFirst, sentinels: Server[]) {
    super('sentinel', servers, sentinels, sentinels);
    Object.assign(this.description, { name: NAME, credentials: servers[0].credentials });
  }

  /** The server that all responsive Sentinels name. */
  primary(): Promise<Server> {
    return until(async () => {
      const ports = new Set(
        (await this.#ask<string[]>('get-master-addr-by-name')).map(([, port]) => Number(port)),
      );
      return ports.size === 1 && this.servers.find((server) => ports.has(server.announced.port));
    }, FAILOVER);
  }

  override async primaries(): Promise<Server[]> {
    return [await this.primary()].filter((server) => server.responsive);
  }

  async failover({ crash = true } = {}): Promise<{ from: Server; to: Server }> {
    const from = await this.primary();
    const sentinel = this.sentinels.find((server) => server.responsive)!;
    await (crash ? from.kill() : until(() => sentinel.admin.call('SENTINEL', 'failover', NAME), FAILOVER));
    const to = await until(async () => (await this.primaries()).find((server) => server !== from), FAILOVER);
    return { from, to };
  }

  async rejoin(server: Server): Promise<void> {
    server.thaw();
    const primary = await this.primary();
    await server.start();
    if (server !== primary) await server.admin.call('REPLICAOF', primary.host, primary.announced.port);
    await this.healthy();
  }

  override async healthy(): Promise<void> {
    await until(async () => {
      const [named] = await this.primaries();
      const actual = await super.primaries();
      return actual.length === 1 && actual[0] === named && (await replicasInSync(this.servers));
    }, FAILOVER);
    // Until a Sentinel has heard from a replica, it would not promote it.
    await until(async () => {
      const usable = (fields: string[]): boolean => fields[fields.indexOf('flags') + 1] === 'slave';
      const linked = (fields: string[]): boolean => fields[fields.indexOf('master-link-status') + 1] === 'ok';
      const expected = Math.min(1, this.servers.filter((server) => server.responsive).length - 1);
      return (await this.#ask<string[][]>('replicas')).every(
        (all) => all.filter(usable).filter(linked).length >= expected,
      );
    }, FAILOVER);
  }

  #ask<Answer>(question: string): Promise<Answer[]> {
    const sentinels = this.sentinels.filter((sentinel) => sentinel.responsive);
    return Promise.all(
      sentinels.map((sentinel) => sentinel.admin.call('SENTINEL', question, NAME) as Promise<Answer>),
    );
  }
}

export async function startSentinel({
  downAfterMs = 1000,
  ...options
}: ServerOptions & { downAfterMs?: number } = {}): Promise<SentinelDeployment> {
  const servers = await createReplicated(2, options);
  const [primary, ...replicas] = servers;
  const sentinels = await createServers(3, { sentinel: true, linked: options.linked });
  const ids = new Map(sentinels.map((sentinel) => [sentinel, sentinelIdFor(sentinel.announced.port)]));
  for (const sentinel of sentinels) {
    const peers = sentinels.filter((peer) => peer !== sentinel);
    sentinel.configure([
      `sentinel myid ${ids.get(sentinel)}`,
      `sentinel monitor ${NAME} ${primary.host} ${primary.announced.port} 2`,
      `sentinel down-after-milliseconds ${NAME} ${downAfterMs}`,
      `sentinel failover-timeout ${NAME} 3000`,
      `sentinel parallel-syncs ${NAME} 2`,
      ...(options.password ? [`sentinel auth-pass ${NAME} ${JSON.stringify(options.password)}`] : []),
      // Told in advance, since discovery takes seconds.
      ...replicas.map(({ host, announced }) => `sentinel known-replica ${NAME} ${host} ${announced.port}`),
      ...peers.map(
        (peer) => `sentinel known-sentinel ${NAME} ${peer.host} ${peer.announced.port} ${ids.get(peer)}`,
      ),
    ]);
  }
  const deployment = new SentinelDeployment(servers, sentinels);
  await startAll([...servers, ...sentinels], () => deployment.healthy());
  return deployment;
}
