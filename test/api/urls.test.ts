import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { createLocks } from 'redis-baton';
import { assertNoLeaks, startServer } from '../support';

const PASSWORD = 'p@ss/w:rd#%?';
const encoded = encodeURIComponent(PASSWORD);

let folder, open, guarded;
beforeAll(async () => {
  folder = mkdtempSync(join(tmpdir(), 'socket-'));
  open = await startServer({ args: ['--unixsocket', join(folder, 's')] });
  guarded = await startServer({ password: PASSWORD });
  await guarded.admin.acl('SETUSER', 'app', 'on', '>secret', '~*', '&*', '+@all');
});
afterAll(async () => {
  await Promise.all([open.stop(), guarded.stop()]);
  rmSync(folder, { recursive: true });
});
afterEach(() => Promise.all([assertNoLeaks(open), assertNoLeaks(guarded)]));

test.each([
  ['host and port', () => [open, `redis://${open.address}`, 0]],
  ['a trailing slash', () => [open, `redis://${open.address}/`, 0]],
  ['a database', () => [open, `redis://${open.address}/3`, 3]],
  ['a query', () => [open, `redis://${open.address}?db=4`, 4]],
  ['no scheme', () => [open, open.address, 0]],
  ['a socket path', () => [open, join(folder, 's'), 0]],
  ['a percent-encoded password', () => [guarded, `redis://:${encoded}@${guarded.address}`, 0]],
  ['a user, a password and a database', () => [guarded, `redis://app:secret@${guarded.address}/2`, 2]],
])('a URL with %s puts the lock where it says', async (_, target) => {
  const [server, redis, db] = target();
  const locks = createLocks({ redis });
  const observer = server.admin.duplicate({ db });
  try {
    expect(await locks.getLock('a').withLock(() => observer.hvals('lock:a'))).toEqual(['1']);
  } finally {
    observer.disconnect();
    await locks.close();
  }
});

// A client connects on first use, so none of these is ever dialled.
test.each([
  '',
  ' ',
  'redis://',
  'redis:///0',
  'redis:/127.0.0.1',
  'http://:hunter2@127.0.0.1:1',
  'redis://:hunter2@127.0.0.1:port',
  'redis://:hunter2@127.0.0.1:99999',
  'redis://:hunter2@127.0.0.1:1/zero',
  'redis://:hunter2@127.0.0.1:1/0/1',
  'redis://:hunter2/x@127.0.0.1:1',
  'redis://:hunter2#x@127.0.0.1:1',
  'redis://:hunter2%@127.0.0.1:1',
  'redis://:hunter2@127.0.0.1:1,127.0.0.1:2',
  '"redis://:hunter2@127.0.0.1:1"',
  'redis://[::1',
])('%j is refused at once, with the right form and without its password', (redis) => {
  let error;
  try {
    void createLocks({ redis }).close();
  } catch (thrown) {
    error = thrown;
  }
  expect(error).toBeInstanceOf(TypeError);
  expect(error.message).toContain('redis://[user:password@]host');
  expect(inspect(error)).not.toContain('hunter2');
});
