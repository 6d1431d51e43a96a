// A TCP proxy that injects faults. Usually made by `deployment.proxied()`; alone, by `startProxy(server)`.
//
//   proxy.port, proxy.url
//   proxy.cut();                  // drops the open connections; new ones work
//   proxy.cutSubscribers();       // only those that have sent SUBSCRIBE
//   await proxy.refuse();         // drops them and refuses new ones, until heal()
//   proxy.blackHole();            // nothing passes, not even a close; { subscribersOnly: true } narrows it
//   await proxy.heal();           // ends both and disarms the traps. Stuck bytes arrive late, as with TCP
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
const { EventEmitter, once } = require('node:events');
const net = require('node:net');
const { stopWithTestFile } = require('./cleanup');
const { HOST, reservePort } = require('./ports');
const { Tunnel } = require('./tunnel');

class Traps {
  #armed = [];

  arm(kind, match = '') {
    const matches =
      typeof match === 'function'
        ? match
        : (text) => (match.exec ? text.search(match) >= 0 : text.includes(match));
    return new Promise((resolve) => this.rearm({ kind, matches, resolve }));
  }

  rearm(trap) {
    this.#armed.push(trap);
  }

  take(text) {
    const index = this.#armed.findIndex((trap) => trap.matches(text));
    return index < 0 ? undefined : this.#armed.splice(index, 1)[0];
  }

  clear() {
    this.#armed = [];
  }
}

class FaultProxy extends EventEmitter {
  host = HOST;
  latencyMs = 0;
  /** Tells which tunnels are in the black hole. */
  swallows = () => false;
  tunnels = new Set();
  #listener = net.createServer({ noDelay: true }, (client) => this.tunnels.add(new Tunnel(client, this)));
  #forget = stopWithTestFile(() => this.stop());
  #releasePort;
  #stopped = false;

  constructor({ port, release }, target, traps) {
    super();
    this.port = port;
    this.url = target.url?.replace(/\d+$/, port) ?? `redis://${HOST}:${port}`;
    this.target = target;
    this.traps = traps;
    this.#releasePort = release;
  }

  cut() {
    for (const tunnel of this.tunnels) tunnel.cut();
  }

  cutSubscribers() {
    for (const tunnel of this.tunnels) if (tunnel.subscriber) tunnel.cut();
  }

  async refuse() {
    const closed = new Promise((resolve) => this.#listener.close(resolve));
    this.cut();
    await closed;
  }

  blackHole({ subscribersOnly = false } = {}) {
    this.swallows = (tunnel) => !subscribersOnly || tunnel.subscriber;
  }

  async heal() {
    this.swallows = () => false;
    this.traps.clear();
    for (const tunnel of this.tunnels) tunnel.flush();
    await this.listen();
  }

  async listen() {
    if (this.#stopped || this.#listener.listening) return;
    await once(this.#listener.listen(this.port, HOST), 'listening');
  }

  setLatency(ms) {
    this.latencyMs = ms;
  }

  loseNextReply(match) {
    return this.traps.arm('lose', match);
  }

  holdNextRequest(match) {
    return this.traps.arm('hold', match);
  }

  async stop() {
    this.#stopped = true;
    await this.refuse();
    this.#releasePort();
    this.#forget();
  }
}

async function startProxy(target, traps = new Traps()) {
  const proxy = new FaultProxy(await reservePort(), target, traps);
  await proxy.listen();
  return proxy;
}

module.exports = { Traps, startProxy };
