// One client's connection through proxy.ts, which is the file to use.
import net, { type Socket } from 'node:net';
import type { FaultProxy, Trap } from './proxy';

const SUBSCRIBE = /\r\n[ps]?subscribe\r\n/i;
const GREETING_BYTES = 256;
const END = Symbol('end');

/** One direction. Bytes and the final close leave in order, once they are due and the way is open. */
class Lane {
  readonly socket: Socket;
  readonly isOpen: () => boolean;
  #queue: { data: Buffer | typeof END; due: number }[] = [];
  #timer?: NodeJS.Timeout;

  constructor(socket: Socket, isOpen: () => boolean) {
    this.socket = socket;
    this.isOpen = isOpen;
  }

  push(data: Buffer | typeof END, delayMs: number): void {
    this.#queue.push({ data, due: performance.now() + delayMs });
    this.flush();
  }

  flush(): void {
    clearTimeout(this.#timer);
    while (this.#queue.length > 0 && this.isOpen()) {
      const waitMs = this.#queue[0]!.due - performance.now();
      if (waitMs > 0) {
        this.#timer = setTimeout(() => this.flush(), waitMs);
        return;
      }
      const { data } = this.#queue.shift()!;
      if (data === END) this.socket.end();
      else if (this.socket.writable) this.socket.write(data);
    }
  }
}

export class Tunnel {
  subscriber = false;
  /** The first bytes that the client sent, a character each. */
  greeting = '';
  #proxy: FaultProxy;
  #client: Socket;
  #server: Socket;
  #toClient: Lane;
  #toServer: Lane;
  #losing?: Trap;
  #holding = false;

  constructor(client: Socket, proxy: FaultProxy) {
    const server = net.connect({ host: proxy.target.host, port: proxy.target.port, noDelay: true });
    const isOpen = (): boolean => !proxy.swallows(this);
    this.#proxy = proxy;
    this.#client = client;
    this.#server = server;
    this.#toClient = new Lane(client, isOpen);
    this.#toServer = new Lane(server, isOpen);
    client.on('data', (data) => this.#onRequest(data));
    server.on('data', (data) => this.#onReply(data));
    client.on('close', () => this.#holding || this.#toServer.push(END, proxy.latencyOf(this)));
    server.on('close', () => this.#toClient.push(END, proxy.latencyOf(this)));
    let open = 2;
    for (const socket of [client, server]) {
      socket.on('error', () => {});
      socket.on('close', () => --open === 0 && proxy.tunnels.delete(this));
    }
  }

  flush(): void {
    this.#toServer.flush();
    this.#toClient.flush();
  }

  cut(): void {
    this.#client.destroy();
    this.#server.destroy();
  }

  #onRequest(data: Buffer): void {
    const text = data.toString();
    this.greeting += data.toString('latin1', 0, GREETING_BYTES - this.greeting.length);
    this.subscriber ||= SUBSCRIBE.test(text);
    this.#proxy.emit('request', text);
    const trap = this.#losing ? undefined : this.#proxy.traps.take(text);
    if (trap?.kind === 'hold') return this.#hold(data, trap);
    this.#losing ??= trap;
    this.#toServer.push(data, this.#proxy.latencyOf(this));
  }

  #onReply(data: Buffer): void {
    const trap = this.#losing;
    this.#losing = undefined;
    if (trap && !data.includes('-NOSCRIPT')) {
      this.#client.destroy();
      trap.resolve();
      return;
    }
    // After NOSCRIPT nothing has run, so the reply to lose is that of the next try.
    if (trap)
      this.#proxy.traps.rearm({ ...trap, matches: (text) => trap.matches(text) || /\neval\r/i.test(text) });
    this.#toClient.push(data, this.#proxy.latencyOf(this));
  }

  #hold(data: Buffer, trap: Trap): void {
    this.#holding = true;
    this.#client.destroy();
    // Redis closes its side only after it has run what came before our close.
    const closed = this.#server.closed
      ? Promise.resolve()
      : new Promise<void>((resolve) => this.#server.once('close', () => resolve()));
    const deliver = (): Promise<void> => {
      this.#toServer.push(data, 0);
      this.#toServer.push(END, 0);
      return closed;
    };
    trap.resolve({ text: data.toString(), deliver });
  }
}
