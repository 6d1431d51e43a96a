// A TCP proxy that delays each direction. The tests' proxy uses timers, which can turn 1 ms into 2.
import { once } from 'node:events';
import net, { type AddressInfo, type Socket } from 'node:net';
import { answerCalls, type Address } from '../../testbed';

// While bytes are under way it naps between looks at the sockets. Spinning would take a core from the callers.
const NAP_MS = 0.1;
const pillow = new Int32Array(new SharedArrayBuffer(4));
const underWay: { due: number; send: () => void }[] = [];

function deliver(): void {
  // Bytes are noticed up to a nap late, so they may leave up to a nap early.
  while (underWay[0] && underWay[0].due <= performance.now() + NAP_MS) underWay.shift()!.send();
  if (underWay.length === 0) return;
  Atomics.wait(pillow, 0, 0, NAP_MS);
  setImmediate(deliver);
}

function forward(source: Socket, sink: Socket, delayMs: number): void {
  const later = (send: () => void): void => {
    if (underWay.push({ due: performance.now() + delayMs, send }) === 1) setImmediate(deliver);
  };
  source.on('data', (bytes) => later(() => sink.write(bytes)));
  source.on('close', () => later(() => sink.destroy()));
  // Callers exit without a goodbye.
  source.on('error', () => {});
}

const methods = {
  async listen({ host, port }: Address, delayMs: number): Promise<number> {
    const listener = net.createServer({ noDelay: true }, (client) => {
      const server = net.connect({ host, port, noDelay: true });
      forward(client, server, delayMs);
      forward(server, client, delayMs);
    });
    await once(listener.listen(0, host), 'listening');
    return (listener.address() as AddressInfo).port;
  },
};

export type DelayProxy = typeof methods;
answerCalls(methods);
