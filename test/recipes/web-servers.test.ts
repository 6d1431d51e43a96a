import { once } from 'node:events';
import { request } from 'node:http';
import { connect } from 'node:net';
import { json } from 'node:stream/consumers';
import { startChild, until } from '../support';
import { scenario } from '../support/scenario';
import { recipe, TSCONFIG, withMistake } from './page';

const EXPRESS = recipe('express-server.mts');

/** Not by a request, since a server that has closed still answers on a connection that is kept alive. */
function refusesConnections(url) {
  const { hostname, port } = new URL(url);
  const socket = connect(Number(port), hostname);
  return once(socket, 'connect')
    .then(() => false, Boolean)
    .finally(() => socket.destroy());
}

async function startShop(scene, file, env = {}) {
  const server = startChild(file, {
    env: { REDIS_URL: scene.server.url, PORT: '0', TSX_TSCONFIG_PATH: TSCONFIG, ...env },
  });
  const [url] = await until(() => /http:\S+(?=\n)/.exec(server.stdout), { timeoutMs: 40_000 }).catch(() => {
    throw new Error(`The server did not start: ${server.stderr}`);
  });
  const lock = scene.client().getFairLock('example:goods:001');
  const queued = (length) => until(async () => (await lock.inspect()).waiters.length === length);
  async function order(signal?) {
    const sent = request(`${url}/orders/001`, { method: 'POST', agent: false, signal }).end();
    const [response] = await once(sent, 'response');
    return { ok: response.statusCode < 300, ...((await json(response)) as any) };
  }
  /** Five orders that wait behind a hold of the test's. */
  async function queueOrders() {
    const hold = await lock.acquire();
    const answers = Promise.all(Array.from({ length: 5 }, () => order()));
    // A failure is for the test to report when it looks, and must not end the process before that.
    answers.catch(() => {});
    await queued(5);
    return { hold, answers };
  }
  return { server, url, lock, queued, order, queueOrders };
}

for (const [name, file, wrongOrder] of [
  ['Express', EXPRESS, () => withMistake('requests that are waiting')],
  ['NestJS', recipe('nest-server.mts'), () => withMistake('this hook runs before')],
] as const) {
  scenario(`${name} serves its waiting requests one by one after SIGTERM`, async (scene) => {
    const { server, url, queueOrders } = await startShop(scene, file);
    const { hold, answers } = await queueOrders();
    const exited = server.kill('SIGTERM');
    await until(() => refusesConnections(url), { what: 'the server to stop listening' });
    await hold.release();
    expect(new Set((await answers).map(({ sold }) => sold))).toEqual(new Set([1, 2, 3, 4, 5]));
    await exited;
    expect(server.stderr).toBe('');
  });

  scenario(`${name} fails its waiting requests if the locks close first`, async (scene) => {
    const { server, queueOrders } = await startShop(scene, wrongOrder());
    const { hold, answers } = await queueOrders();
    await server.kill('SIGTERM');
    expect(await answers).toMatchObject(Array(5).fill({ ok: false }));
    expect(JSON.stringify(await answers) + server.stderr).toMatch(/LOCK_CLOSED|LockClosedError/);
    await hold.release();
  });
}

scenario(
  'Express cancels a dropped request, and answers the rest when the grace period ends',
  async (scene) => {
    const { server, queued, order, queueOrders } = await startShop(scene, EXPRESS, { GRACE_MS: '100' });
    const { hold, answers } = await queueOrders();
    const impatient = new AbortController();
    const dropped = order(impatient.signal).catch(({ name }) => name);
    await queued(6);
    impatient.abort();
    expect(await dropped).toBe('AbortError');
    await queued(5);
    expect(await server.kill('SIGTERM')).toEqual({ code: 0, signal: null });
    expect(await answers).toEqual(Array(5).fill({ ok: false, code: 'LOCK_CLOSED' }));
    expect(server.stderr).toBe('');
    await hold.release();
  },
);

scenario('a lock in Express middleware loses updates', async (scene) => {
  const { server, order } = await startShop(scene, withMistake('next() returns at once'));
  await until(async () => {
    const answers = await Promise.all(Array.from({ length: 5 }, () => order()));
    return answers.every(({ ok }) => ok) && new Set(answers.map(({ sold }) => sold)).size < 5;
  });
  expect(await server.kill('SIGTERM')).toEqual({ code: 0, signal: null });
});
