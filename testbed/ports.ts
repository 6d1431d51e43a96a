// Loopback ports that stay ours while a server is down: `const { port, release } = await reservePort()`.
//
// The claim is a UDP socket on the same number, which parallel runs see and which dies with the process.
// The range lies below the ports given to outgoing connections, as does the Cluster bus at port + 10,000.
import { randomInt } from 'node:crypto';
import dgram from 'node:dgram';
import { once } from 'node:events';
import net from 'node:net';

export const HOST = '127.0.0.1';
export const BUS_OFFSET = 10_000;

export interface Reservation {
  port: number;
  release: () => void;
}

async function assertFree(port: number): Promise<void> {
  const listener = net.createServer().listen(port, HOST);
  await once(listener, 'listening');
  await once(listener.close(), 'close');
}

export async function reservePort(): Promise<Reservation> {
  for (let triesLeft = 100; ; triesLeft--) {
    const port = randomInt(12_000, 12_000 + BUS_OFFSET);
    const claim = dgram.createSocket('udp4').unref();
    try {
      await once(claim.bind(port, HOST), 'listening');
      await assertFree(port);
      await assertFree(port + BUS_OFFSET);
      let released: unknown;
      return { port, release: () => void (released ??= claim.close()) };
    } catch (error) {
      claim.close();
      if ((error as NodeJS.ErrnoException).code !== 'EADDRINUSE' || triesLeft === 0) throw error;
    }
  }
}
