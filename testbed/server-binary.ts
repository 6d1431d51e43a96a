// Finds a Redis or Valkey server to run: `serverBinary()` gives its path or throws NoServerError.
//
// In order: the one that REDIS_SERVER names; `redis-server` or `valkey-server` on PATH; one fetched earlier
// into .cache/; one from a package manager (package-managers.ts).
import { spawnSync } from 'node:child_process';
import { PACKAGE_MANAGERS, onPath } from './package-managers';

export class NoServerError extends Error {
  override name = 'NoServerError';
}

/** Whether the file runs, and is 6.2 or later. */
function usable(file: string | undefined): file is string {
  if (!file) return false;
  const { stdout } = spawnSync(file, ['--version'], { encoding: 'utf8' });
  const [, major, minor] = / v=(\d+)\.(\d+)/.exec(stdout ?? '') ?? [];
  return Number(major) * 100 + Number(minor) >= 602;
}

function fetchServer(): string {
  for (const manager of PACKAGE_MANAGERS.filter(({ available }) => available())) {
    console.error(`No Redis 6.2 or later on PATH. ${manager.plan}`);
    try {
      manager.install();
      const binary = manager.binary();
      if (usable(binary)) return binary;
      console.error('That gave no working Redis 6.2 or later.');
    } catch (error) {
      console.error(`That failed: ${(error as Error).message}`);
    }
  }
  const line = process.platform === 'darwin' ? 'brew install redis' : 'sudo apt-get install redis-server';
  throw new NoServerError(
    'No redis-server or valkey-server (6.2 or later) is on PATH, and no package manager could fetch one.\n' +
      `Install one, for example with:\n\n  ${line}\n`,
  );
}

function find(): string {
  const named = process.env.REDIS_SERVER;
  if (named) {
    if (usable(named)) return named;
    throw new Error(`REDIS_SERVER is ${JSON.stringify(named)}, which is not a Redis or Valkey 6.2 or later.`);
  }
  const present = [
    onPath('redis-server'),
    onPath('valkey-server'),
    ...PACKAGE_MANAGERS.map((m) => m.binary()),
  ];
  return present.find(usable) ?? fetchServer();
}

let found: string | undefined;
export const serverBinary = (): string => (found ??= find());
