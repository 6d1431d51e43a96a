// A primary with replicas and no failover. The rest is as in deployment.ts.
//
//   const deployment = await startReplicated({ replicas: 2 });   // 1 by default; also args, password
//   deployment.primary; deployment.replicas[0].freeze();
import { Deployment } from './deployment';
import { createServers, startAll, type Server, type ServerOptions } from './server';
import { until } from './until';

export type PrimaryFirst = [primary: Server, ...replicas: Server[]];

/** Whether each responsive replica is in sync with a responsive primary, as both of them see it. */
export async function replicasInSync(allServers: Server[]): Promise<boolean> {
  const servers = allServers.filter((server) => server.responsive);
  const infos = new Map(
    await Promise.all(servers.map(async (s) => [s.announced.port, await s.info('replication')] as const)),
  );
  return [...infos].every(([port, { role, master_link_status, master_port }]) => {
    if (role === 'master') return true;
    const primary = Object.values(infos.get(Number(master_port)) ?? {});
    return master_link_status === 'up' && primary.some((line) => line.includes(`port=${port},state=online`));
  });
}

export async function createReplicated(replicaCount: number, options: ServerOptions): Promise<PrimaryFirst> {
  const [primary, ...replicas] = (await createServers(1 + replicaCount, options)) as PrimaryFirst;
  for (const replica of replicas) replica.configure([`replicaof ${primary.host} ${primary.announced.port}`]);
  // The primary goes first: a replica that finds nobody waits a second before it tries again.
  await startAll([primary]);
  await startAll([primary, ...replicas], () => until(() => replicasInSync([primary, ...replicas])));
  return [primary, ...replicas];
}

class Replicated extends Deployment {
  readonly primary: Server;
  readonly replicas: Server[];

  constructor([primary, ...replicas]: PrimaryFirst) {
    super('replicated', [primary, ...replicas], [primary]);
    this.primary = primary;
    this.replicas = replicas;
  }

  override async healthy(): Promise<void> {
    await until(() => replicasInSync(this.servers));
  }
}

export async function startReplicated({
  replicas = 1,
  ...options
}: ServerOptions & { replicas?: number } = {}): Promise<Replicated> {
  return new Replicated(await createReplicated(replicas, options));
}
