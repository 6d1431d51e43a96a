// A real PostgreSQL on a free loopback port, for the tests of one file.
//
//   const postgres = usePostgres();
//   test('...', () => new Pool(postgres.options).query('SELECT 1'));
import { execFileSync, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { chownSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { HOST, reservePort, supervise, temporaryFolder, until } from '../support';
import { postgresPrograms, programsForOthers } from './programs';

const NOBODY = 65534;
// PostgreSQL refuses to run as root.
const IS_ROOT = process.getuid() === 0;

async function startPostgres() {
  const folder = temporaryFolder();
  const programs = IS_ROOT ? programsForOthers(join(folder.path, 'programs')) : postgresPrograms();
  const { port, release } = await reservePort();
  const options = { host: HOST, port, user: 'test', password: randomUUID(), database: 'postgres' };
  if (IS_ROOT) chownSync(folder.path, NOBODY, NOBODY);
  const spawning = {
    cwd: folder.path,
    env: { PATH: process.env.PATH, LC_ALL: 'C' },
    ...(IS_ROOT && { uid: NOBODY, gid: NOBODY }),
  };

  writeFileSync(join(folder.path, 'password'), options.password);
  const setUp = `-D data -U ${options.user} --pwfile=password --auth=scram-sha-256 --encoding=UTF8 --no-sync`;
  execFileSync(join(programs, 'initdb'), setUp.split(' '), { ...spawning, stdio: 'pipe' });

  // -F: no fsync. An empty -k: no Unix socket.
  const args = ['-D', 'data', '-h', HOST, '-p', String(port), '-F', '-k', ''];
  const child = spawn(join(programs, 'postgres'), args, { ...spawning, stdio: ['ignore', 'ignore', 'pipe'] });
  const { kill } = supervise(child);
  let log = '';
  child.stderr.on('data', (text) => (log += text));
  const isReady = () => log.includes('ready to accept connections');
  await until(() => isReady() || child.exitCode !== null, { what: 'PostgreSQL to start' });
  if (!isReady()) throw new Error(`PostgreSQL did not start:\n${log}`);

  async function stop() {
    // Unlike SIGKILL, this also ends its children and frees its shared memory.
    await kill('SIGQUIT');
    folder.remove();
    release();
  }
  return { options, stop };
}

export function usePostgres() {
  const postgres = { options: undefined, stop: undefined };
  beforeAll(async () => void Object.assign(postgres, await startPostgres()));
  afterAll(() => postgres.stop?.());
  return postgres;
}
