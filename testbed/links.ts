// Faults between servers. A server that is started with `linked: true` announces the port of a proxy, so that
// replication, Sentinels and the Cluster bus all pass through proxies. Clients get the real ports by a natMap.
//
//   const deployment = await startSentinel({ linked: true });
//   deployment.partition([primary, replica, sentinel]);   // cuts these off from the other servers
//   deployment.partition([primary], [replica]);           // or only from some
//   deployment.lag(replica, 350);                         // milliseconds, each way
//   await deployment.reconnect();                         // ends both. Stuck bytes arrive late, as with TCP
//
// On loopback all connections have one source address, so a caller is known by its first bytes. Not over TLS.
import { randomBytes } from 'node:crypto';
import { BUS_OFFSET, HOST } from './ports';
import { startProxy, type FaultProxy } from './proxy';
import type { Tunnel } from './tunnel';

const BUS_SIGNATURE = 'RCmb';
const BUS_HEADER_PORT = 10;

/** A Sentinel names its connections after the first eight digits of its id, so these tell its port. */
export const sentinelIdFor = (announcedPort: number): string =>
  String(announcedPort).padStart(8, '0') + randomBytes(16).toString('hex');

/** The announced port of the server that made the connection. NaN for a client. */
function callerOf({ greeting }: Tunnel): number {
  if (greeting.startsWith(BUS_SIGNATURE))
    return (greeting.charCodeAt(BUS_HEADER_PORT) << 8) + greeting.charCodeAt(BUS_HEADER_PORT + 1);
  return Number(/(?:listening-port\r\n\$\d+\r\n|sentinel-)(\d+)/.exec(greeting)?.[1]);
}

/** The proxies in front of one server. Callers are named by their announced ports. */
export class Links {
  readonly port: number;
  readonly busPort: number;
  readonly #proxies: FaultProxy[];
  readonly #blocked = new Set<number>();
  readonly #lags = new Map<number, number>();

  constructor(data: FaultProxy, bus: FaultProxy) {
    this.port = data.port;
    this.busPort = bus.port;
    this.#proxies = [data, bus];
    for (const proxy of this.#proxies) proxy.latencyOf = (tunnel) => this.#lags.get(callerOf(tunnel)) ?? 0;
  }

  block(caller: number): void {
    this.#blocked.add(caller);
    for (const proxy of this.#proxies) proxy.swallows = (tunnel) => this.#blocked.has(callerOf(tunnel));
  }

  lag(caller: number, ms: number): void {
    this.#lags.set(caller, ms);
  }

  async heal(): Promise<void> {
    this.#blocked.clear();
    this.#lags.clear();
    await Promise.all(this.#proxies.map((proxy) => proxy.heal()));
  }

  async stop(): Promise<void> {
    await Promise.all(this.#proxies.map((proxy) => proxy.stop()));
  }
}

export async function startLinks(port: number): Promise<Links> {
  return new Links(
    await startProxy({ host: HOST, port }),
    await startProxy({ host: HOST, port: port + BUS_OFFSET }),
  );
}
