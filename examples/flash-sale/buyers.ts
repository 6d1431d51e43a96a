// The crowd: every buyer has a connection of their own, and all of them order at the same moment.
import { once } from 'node:events';
import { request, type IncomingMessage } from 'node:http';
import { connect, type AddressInfo, type Socket } from 'node:net';
import { text } from 'node:stream/consumers';

export interface Outcome {
  sold: number;
  ordersPerSecond: number;
  longestWaitMs: number;
}

async function order(socket: Socket) {
  const start = performance.now();
  const sent = request({ method: 'POST', path: '/orders', createConnection: () => socket }).end();
  const [response] = (await once(sent, 'response')) as [IncomingMessage];
  const body = await text(response);
  if (response.statusCode !== 200 && response.statusCode !== 409) throw new Error(`An order failed: ${body}`);
  return { bought: response.statusCode === 200, waitMs: performance.now() - start };
}

export async function rush(shops: AddressInfo[], buyers: number): Promise<Outcome> {
  // They connect beforehand, so that the figures are about orders and not about the listen backlog.
  const sockets: Socket[] = [];
  for (let buyer = 0; buyer < buyers; buyer++) {
    const { port, address } = shops[buyer % shops.length]!;
    const socket = connect(port, address);
    await once(socket, 'connect');
    sockets.push(socket);
  }

  const start = performance.now();
  const orders = await Promise.all(sockets.map(order));
  return {
    sold: orders.filter(({ bought }) => bought).length,
    ordersPerSecond: buyers / ((performance.now() - start) / 1000),
    longestWaitMs: Math.max(...orders.map(({ waitMs }) => waitMs)),
  };
}
