// An Express server whose running requests all finish after SIGTERM.
//
//   curl -X POST http://127.0.0.1:3000/orders/001
import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import express, { type ErrorRequestHandler } from 'express';
import { createLocks, LockError } from 'redis-baton';

const { REDIS_URL = 'redis://127.0.0.1:6379', PORT = '3000', GRACE_MS = '20000' } = process.env;
const locks = createLocks({ redis: REDIS_URL, waitMs: 30_000 });
const lockOf = (sku: string) => locks.getFairLock(`example:goods:${sku}`);
const app = express();

let sold = 0;
async function sell() {
  const next = sold + 1;
  await sleep(20); // Stands for the time between a read and a write.
  return { sold: (sold = next) };
}

// A connection that is kept alive would go on bringing requests, and hold up the exit.
app.use((_req, res, next) => {
  if (!server.listening) res.set('connection', 'close');
  next();
});

app.post('/orders/:sku', async (req, res) => {
  const dropped = new AbortController();
  res.on('close', () => dropped.abort()); // A request whose client has gone leaves the queue.
  res.json(await lockOf(req.params.sku).withLock(sell, { signal: dropped.signal }));
});

const answerLockErrors: ErrorRequestHandler = (error, _req, res, next) => {
  if (res.closed && error?.name === 'AbortError') return;
  if (!(error instanceof LockError)) return next(error);
  // The code alone: the message names hosts and processes.
  res.status(503).json({ code: error.code });
};
app.use(answerLockErrors);

const server = app.listen(Number(PORT), '127.0.0.1');
await once(server, 'listening');

process.once('SIGTERM', async () => {
  setTimeout(() => void locks.close(), Number(GRACE_MS)).unref();
  await once(server.close(), 'close');
  await locks.close();
});

console.log(`listening on http://127.0.0.1:${(server.address() as AddressInfo).port}`);
