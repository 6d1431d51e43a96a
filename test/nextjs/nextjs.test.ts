// `npm run test:nextjs`. Kept out of `npm test` because it installs Next.js from the npm registry.
import { execFile } from 'node:child_process';
import { appendFileSync, cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { createLocks } from 'redis-baton';
import { ROOT } from '../docs/pages';
import { mistakenSource, recipe } from '../recipes/page';
import { assertNoLeaks, startChild, startSingle, until } from '../support';

jest.setTimeout(300_000);

// In one place for all runs, so that only the first has to install.
const APP = join(ROOT, '.cache/nextjs');
const NEXT = join(APP, 'node_modules/next/dist/bin/next');
const [CLIENT, ROUTE] = ['lib/locks.ts', 'app/orders/route.ts'].map((file) => join(APP, file));
// No telemetry, and no request for news of later versions.
const QUIET = { NEXT_TELEMETRY_DISABLED: '1', NODE_ENV: undefined };
const CONFIG = { agentRules: false, experimental: { agentUpgrade: false }, turbopack: { root: APP } };

// The build is given the test's own server, to see that it does not connect.
const run = (program, ...args) =>
  promisify(execFile)(program, args, {
    cwd: APP,
    env: { ...process.env, ...QUIET, REDIS_URL: redis.url },
  }).catch((error) => {
    throw new Error(`${error.message}\n${error.stdout}`);
  });
const copyRecipe = () => cpSync(recipe('nextjs'), APP, { recursive: true });

let redis, server;

beforeAll(async () => {
  redis = await startSingle();
  copyRecipe();
  writeFileSync(join(APP, 'next.config.js'), `module.exports = ${JSON.stringify(CONFIG)};`);
  // Packed from a copy without scripts, which would build again. An earlier run's package has the same version.
  for (const old of ['library', 'node_modules/redis-baton', '.next'])
    rmSync(join(APP, old), { recursive: true, force: true });
  const library = join(APP, 'library');
  cpSync(join(ROOT, 'dist'), join(library, 'dist'), { recursive: true });
  const manifest = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
  writeFileSync(join(library, 'package.json'), JSON.stringify({ ...manifest, scripts: {} }));
  const { stdout: tarball } = await run('npm', 'pack', '--silent', library);
  const flags =
    '--no-package-lock --no-save --ignore-scripts --no-audit --no-fund --prefer-offline --include=dev';
  await run('npm', 'install', '--prefix', APP, ...flags.split(' '), `./${tarball.trim()}`);
});
beforeEach(copyRecipe);
afterEach(async () => {
  await server?.kill('SIGTERM');
  await assertNoLeaks(redis);
});

async function start(command) {
  server = startChild(NEXT, {
    args: [command, '--hostname', '127.0.0.1', '--port', '0'],
    cwd: APP,
    env: { ...QUIET, REDIS_URL: redis.url },
  });
  const [url] = await until(() => /http:\/\/127.0.0.1:\d+(?=\D)/.exec(server.stdout), { timeoutMs: 60_000 });
  const order = () => fetch(`${url}/orders`, { method: 'POST' });
  const page = async () => (await fetch(url)).text();
  return { url, order, page };
}

const connections = async () => (await redis.servers[0].admin.client('LIST')).trim().split('\n').length;

/** Uses the route, then the page, then the route after each edit. Gives the connections that each step added. */
async function connectionsAdded({ url, order, page }, edits) {
  expect(await (await order()).json()).toEqual({ token: expect.any(Number) });
  const counts = [await connections()];
  expect(await page()).toContain('Ready for orders');
  counts.push(await connections());
  for (let edit = 1; edit <= edits; edit++) {
    appendFileSync(CLIENT, `export const edit${edit} = 'edit ${edit}';\n`);
    const source = readFileSync(recipe('nextjs/app/orders/route.ts'), 'utf8');
    const shown = `import { edit${edit} } from '../../lib/locks';\nexport const GET = () => new Response(edit${edit});`;
    writeFileSync(ROUTE, source + shown);
    await until(async () => (await (await fetch(`${url}/orders`)).text()) === `edit ${edit}`, {
      intervalMs: 100,
    });
    expect((await order()).status).toBe(200);
    counts.push(await connections());
  }
  return counts.slice(1).map((count, i) => count - counts[i]);
}

test('a build needs no Redis, and its route and page share one client and its errors', async () => {
  const accepted = async () =>
    /total_connections_received:\d+/.exec(await redis.servers[0].admin.info('stats'))[0];
  const before = await accepted();
  await run(process.execPath, NEXT, 'build');
  expect(await accepted()).toBe(before);
  const app = await start('start');
  expect(await connectionsAdded(app, 0)).toEqual([0]);
  await server.kill('SIGTERM');

  // This time the page's bundle makes the client, and the route's must recognize its error.
  const { page, order } = await start('start');
  const locks = createLocks({ redis: redis.url });
  await locks.getLock('example:goods:001').withLock(async () => {
    expect(await page()).toContain('An order is being placed');
    expect(await (await order()).json()).toEqual({ code: 'LOCK_TIMEOUT' });
  });
  await locks.close();
});

test('hot reloads keep the one client', async () => {
  expect(await connectionsAdded(await start('dev'), 2)).toEqual([0, 0, 0]);
});

test('without globalThis, the page and each hot reload open more connections', async () => {
  writeFileSync(CLIENT, mistakenSource('each load makes').source);
  expect((await connectionsAdded(await start('dev'), 2)).map(Math.sign)).toEqual([1, 1, 1]);
});
