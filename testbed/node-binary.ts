// A given major version of Node: the one that is running, or else conda-forge's, fetched into .cache/.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { condaInstall } from './package-managers';
import { CACHE } from './paths';

export function nodeBinary(major: number): string {
  if (process.versions.node.startsWith(`${major}.`)) return process.execPath;
  const home = join(CACHE, 'matrix', `node${major}`);
  const file = join(home, 'bin', 'node');
  if (!existsSync(file)) condaInstall(home, `nodejs=${major}`);
  return file;
}
