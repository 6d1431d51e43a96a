// A request whose client has gone leaves the lock's queue, and SIGTERM lets every running request finish.
//
//   curl -X POST http://127.0.0.1:3000/orders/001
import { setTimeout as sleep } from 'node:timers/promises';
import Fastify from 'fastify';
import { createLocks, LockError } from 'redis-baton';

const {
  REDIS_URL = 'redis://127.0.0.1:6379',
  PORT = '3000',
  WORK_MS = '1000',
  GRACE_MS = '20000',
} = process.env;
const locks = createLocks({ redis: REDIS_URL });
const app = Fastify();
let stopping = false;

app.post<{ Params: { sku: string } }>('/orders/:sku', async (request, reply) => {
  // The response's 'close', since that of the request also fires once its body has been read.
  const dropped = new AbortController();
  reply.raw.on('close', () => dropped.abort());

  try {
    return await locks.getFairLock(`example:goods:${request.params.sku}`).withLock(
      async ({ token, signal }) => {
        // The work goes on if the client leaves now. Only the loss of the lock stops it.
        await sleep(Number(WORK_MS), undefined, { signal });
        console.log(`sold ${JSON.stringify(request.params.sku)} with token ${token}`);
        return { token };
      },
      { waitMs: 30_000, signal: dropped.signal },
    );
  } catch (error) {
    if (!(error instanceof LockError)) throw error;
    // The code alone: the message names hosts and processes.
    return reply.code(503).header('retry-after', 1).send({ code: error.code });
  }
});

// A connection that is kept alive would hold up the exit.
app.addHook('onSend', async (_request, reply) => {
  if (stopping) reply.header('connection', 'close');
});

process.once('SIGTERM', async () => {
  stopping = true;
  // If the queue outlasts the grace period, its rest is turned away with a 503 before the process is killed.
  setTimeout(() => void locks.close(), Number(GRACE_MS)).unref();
  // The server first: its running requests still need their locks.
  await app.close();
  await locks.close();
  console.log('drained');
});

console.log(`listening on ${await app.listen({ host: '127.0.0.1', port: Number(PORT) })}`);
