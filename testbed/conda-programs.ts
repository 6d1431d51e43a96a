// Given versions of Node and of the servers, fetched from conda-forge into .cache/.
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { condaInstall } from './package-managers';
import { CACHE } from './paths';

/** The path of `program`, from the package `spec`, in a folder called `name`. */
export function condaProgram(name: string, spec: string, program: string): string {
  const home = join(CACHE, 'matrix', name);
  const file = join(home, 'bin', program);
  if (spawnSync(file, ['--version']).status !== 0) {
    console.error(`Fetching ${spec} from conda-forge into .cache/.`);
    condaInstall(home, spec);
  }
  return file;
}

/** The Node that is running, if it has this major version. */
export function nodeBinary(major: number): string {
  if (process.versions.node.startsWith(`${major}.`)) return process.execPath;
  return condaProgram(`node${major}`, `nodejs=${major}`, 'node');
}
