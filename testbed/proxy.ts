// A TCP proxy that injects faults. Usually made by `deployment.proxied()`; alone, by `startProxy(server)`.
//
//   proxy.port, proxy.url
//   proxy.cut();                  // drops the open connections; new ones work
//   proxy.cutSubscribers();       // only those that have sent SUBSCRIBE
//   await proxy.refuse();         // drops them and refuses new ones, until heal()
//   proxy.blackHole();            // nothing passes, not even a close; { subscribersOnly: true } narrows it
//   proxy.strand();               // the same for the open connections alone; new ones work
//   await proxy.heal();           // ends these and disarms the traps. Stuck bytes arrive late, as with TCP
//   proxy.setLatency(1);          // milliseconds, each way
//   proxy.on('request', (text) => {});
//   await proxy.stop();
//
// Traps fire once, on the next request that matches a string, RegExp or function (any, by default):
//
//   const lost = proxy.loseNextReply(/evalsha/i);   // Redis runs it; the client is cut instead of answered
//   const held = proxy.holdNextRequest('lock:a');   // the client is cut; Redis has not seen it yet
//   ...make the request...
//   await lost;
//   await (await held).deliver();                   // Redis runs it now
//
// A "request" is one read from the socket, so it may be several commands. Matching cannot see into TLS.
// The proxy runs on this process's event loop: block that, and it stalls too.
import { EventEmitter, once } from 'node:events';
import net from 'node:net';
import { stopWithTestFile } from './cleanup';
import { HOST, reservePort, type Reservation } from './ports';
import type { Address } from './server';
import { Tunnel } from './tunnel';

type Match = string | RegExp | ((text: string) => boolean);
type Target = Address & { url?: string };

export interface HeldRequest {
  text: string;
  deliver: () => Promise<void>;
}

export interface Trap {
  kind: 'lose' | 'hold';
  matches: (text: string) => boolean;
  resolve: (held?: HeldRequest) => void;
}

export class Traps {
  #armed: Trap[] = [];

  arm(kind: Trap['kind'], match: Match = ''): Promise<HeldRequest | undefined> {
    const matches =
      typeof match === 'function'
        ? match
        : (text: string): boolean =>
            typeof match === 'string' ? text.includes(match) : text.search(match) >= 0;
    return new Promise((resolve) => this.rearm({ kind, matches, resolve }));
  }

  rearm(trap: Trap): void {
    this.#armed.push(trap);
  }

  take(text: string): Trap | undefined {
    const index = this.#armed.findIndex((trap) => trap.matches(text));
    return index < 0 ? undefined : this.#armed.splice(index, 1)[0];
  }

  clear(): void {
    this.#armed = [];
  }
}

export class FaultProxy extends EventEmitter {
  readonly host = HOST;
  readonly port: number;
  readonly url: string;
  readonly target: Target;
  readonly traps: Traps;
  latencyOf: (tunnel: Tunnel) => number = () => 0;
  /** Tells which tunnels are in the black hole. */
  swallows: (tunnel: Tunnel) => boolean = () => false;
  tunnels = new Set<Tunnel>();
  #listener = net.createServer({ noDelay: true }, (client) => this.tunnels.add(new Tunnel(client, this)));
  #forget = stopWithTestFile(() => this.stop());
  #releasePort: () => void;
  #stopped = false;

  constructor({ port, release }: Reservation, target: Target, traps: Traps) {
    super();
    this.port = port;
    this.url = target.url?.replace(/\d+$/, String(port)) ?? `redis://${HOST}:${port}`;
    this.target = target;
    this.traps = traps;
    this.#releasePort = release;
  }

  cut(): void {
    for (const tunnel of this.tunnels) tunnel.cut();
  }

  cutSubscribers(): void {
    for (const tunnel of this.tunnels) if (tunnel.subscriber) tunnel.cut();
  }

  async refuse(): Promise<void> {
    const closed = new Promise((resolve) => this.#listener.close(resolve));
    this.cut();
    await closed;
  }

  blackHole({ subscribersOnly = false } = {}): void {
    this.swallows = (tunnel) => !subscribersOnly || tunnel.subscriber;
  }

  strand(): void {
    const stranded = new Set(this.tunnels);
    this.swallows = (tunnel) => stranded.has(tunnel);
  }

  async heal(): Promise<void> {
    this.swallows = () => false;
    this.traps.clear();
    for (const tunnel of this.tunnels) tunnel.flush();
    await this.listen();
  }

  async listen(): Promise<void> {
    if (this.#stopped || this.#listener.listening) return;
    await once(this.#listener.listen(this.port, HOST), 'listening');
  }

  setLatency(ms: number): void {
    this.latencyOf = () => ms;
  }

  loseNextReply(match?: Match): Promise<unknown> {
    return this.traps.arm('lose', match);
  }

  holdNextRequest(match?: Match): Promise<HeldRequest> {
    return this.traps.arm('hold', match) as Promise<HeldRequest>;
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    await this.refuse();
    this.#releasePort();
    this.#forget();
  }
}

export async function startProxy(target: Target, traps = new Traps()): Promise<FaultProxy> {
  const proxy = new FaultProxy(await reservePort(), target, traps);
  await proxy.listen();
  return proxy;
}
