// The ways to fetch a Redis server, for server-binary.ts. All but Homebrew write only inside .cache/ and
// their own download cache, and none needs root.
//
//   condaInstall(join(CACHE, 'valkey'), 'valkey-server');   // any conda-forge package
import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import { basename, delimiter, join } from 'node:path';
import { CACHE } from './paths';

const APT_HOME = join(CACHE, 'redis-apt');
const CONDA_HOME = join(CACHE, 'redis-conda');

export function onPath(program: string): string | undefined {
  const folders = (process.env.PATH ?? '').split(delimiter).filter(Boolean);
  return folders.map((folder) => join(folder, program)).find((file) => fs.existsSync(file));
}

function run(program: string, args: string[]): void {
  const { status, error, stdout, stderr } = spawnSync(program, args, { encoding: 'utf8', timeout: 600_000 });
  if (status !== 0) throw new Error(`${program}: ${error?.message ?? (stderr.trim() || stdout.trim())}`);
}

/** Unpacks Debian packages into `target`, each program with a launcher there that finds its libraries. */
export function aptUnpack(target: string, packages: string[], programs: string[]): void {
  fs.mkdirSync(CACHE, { recursive: true });
  const work = fs.mkdtempSync(`${target}-`);
  try {
    const [lists, archives, home] = [join(work, 'lists'), join(work, 'archives'), join(work, 'home')];
    for (const folder of [lists, archives]) fs.mkdirSync(join(folder, 'partial'), { recursive: true });
    // Lists of our own, since the system's may be empty or stale and only root can update them.
    const settings = [`Dir::State::Lists=${lists}`, `Dir::Cache=${work}`, `Dir::Cache::Archives=${archives}`];
    const apt = (...args: string[]): void =>
      run('apt-get', ['-qq', ...[...settings, 'Debug::NoLocking=1'].flatMap((s) => ['-o', s]), ...args]);
    apt('update');
    // This also brings the libraries that the machine lacks.
    apt('install', '--download-only', '--reinstall', '--no-install-recommends', ...packages);
    for (const file of fs.readdirSync(archives)) {
      if (file.endsWith('.deb')) run('dpkg-deb', ['-x', join(archives, file), home]);
    }
    const launcher = [
      '#!/bin/sh',
      'home=${0%/*}',
      'for folder in "$home"/usr/lib/*-linux-* "$home"/lib/*-linux-*; do',
      '  export LD_LIBRARY_PATH="$folder${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"',
      'done',
    ];
    for (const program of programs) {
      const script = [...launcher, `exec "$home"/${program} "$@"\n`].join('\n');
      fs.writeFileSync(join(home, basename(program)), script, { mode: 0o755 });
    }
    fs.rmSync(target, { recursive: true, force: true });
    fs.renameSync(home, target);
  } finally {
    fs.rmSync(work, { recursive: true, force: true });
  }
}

const conda = (): string | undefined => ['micromamba', 'mamba', 'conda'].find(onPath);

export function condaInstall(folder: string, spec: string): void {
  const program = conda();
  if (!program) throw new Error(`Fetching ${spec} needs micromamba, mamba or conda on PATH.`);
  fs.rmSync(folder, { recursive: true, force: true });
  run(program, ['create', '-qy', '-p', folder, '--override-channels', '-c', 'conda-forge', spec]);
}

interface PackageManager {
  plan: string;
  available: () => unknown;
  install: () => void;
  binary: () => string | undefined;
}

export const PACKAGE_MANAGERS: PackageManager[] = [
  {
    plan: 'Downloading redis-server with apt-get and unpacking it in .cache/ (nothing is installed).',
    available: () => onPath('apt-get'),
    install: () => aptUnpack(APT_HOME, ['redis-server', 'redis-tools'], ['usr/bin/redis-server']),
    binary: () => join(APT_HOME, 'redis-server'),
  },
  {
    plan: 'Fetching redis-server from conda-forge into .cache/.',
    available: conda,
    install: () => condaInstall(CONDA_HOME, 'redis-server'),
    binary: () => join(CONDA_HOME, 'bin', 'redis-server'),
  },
  {
    plan: 'Running `brew install redis` (no service is started).',
    available: () => onPath('brew'),
    install: () => run('brew', ['install', 'redis']),
    binary: () => onPath('redis-server'),
  },
];
