// Finds the folder that has `initdb` and `postgres`.
//
// In order: the one that POSTGRES_BIN names; PATH; Debian's own place; one fetched earlier into .cache/; one
// from apt-get or conda-forge.
import { spawnSync } from 'node:child_process';
import { cpSync, existsSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { aptUnpack, condaInstall, onPath } from '../../testbed/package-managers';
import { CACHE } from '../../testbed/paths';

const PROGRAMS = ['initdb', 'postgres'];
const DEBIAN = '/usr/lib/postgresql';
const APT_HOME = join(CACHE, 'postgres-apt');
const CONDA_HOME = join(CACHE, 'postgres-conda');

const SOURCES = [
  {
    name: 'apt-get',
    programs: APT_HOME,
    fetch: () =>
      aptUnpack(
        APT_HOME,
        ['postgresql'],
        PROGRAMS.map((program) => `usr/lib/postgresql/*/bin/${program}`),
      ),
    copyTo(folder: string) {
      cpSync(APT_HOME, folder, { recursive: true, verbatimSymlinks: true });
      return folder;
    },
  },
  {
    name: 'conda-forge',
    programs: join(CONDA_HOME, 'bin'),
    fetch: () => condaInstall(CONDA_HOME, 'postgresql'),
    // Conda writes its folder into the programs, so it installs them again, from its download cache.
    copyTo(folder: string) {
      condaInstall(folder, 'postgresql');
      return join(folder, 'bin');
    },
  },
];

const usable = (folder: string) =>
  PROGRAMS.every((program) => spawnSync(join(folder, program), ['--version']).status === 0);

function fetchPrograms() {
  for (const { name, programs, fetch } of SOURCES) {
    console.error(`No PostgreSQL found. Fetching it with ${name} into .cache/ (nothing is installed).`);
    try {
      fetch();
      if (usable(programs)) return programs;
      console.error('That gave no working PostgreSQL.');
    } catch (error) {
      console.error(`That failed: ${error.message}`);
    }
  }
  throw new Error(
    'PostgreSQL could not be fetched. Install it, and put its programs on PATH or in POSTGRES_BIN.',
  );
}

export function postgresPrograms() {
  const named = process.env.POSTGRES_BIN;
  if (named) {
    if (usable(named)) return named;
    throw new Error(`POSTGRES_BIN is ${JSON.stringify(named)}, which has no working initdb and postgres.`);
  }
  const initdb = onPath('initdb');
  const present = [
    ...(initdb ? [dirname(initdb)] : []),
    ...(existsSync(DEBIAN) ? readdirSync(DEBIAN) : []).map((version) => join(DEBIAN, version, 'bin')),
    ...SOURCES.map(({ programs }) => programs),
  ];
  return present.find(usable) ?? fetchPrograms();
}

/** For another user, who may not be able to reach .cache/: fetched programs are copied to `folder`. */
export function programsForOthers(folder: string) {
  const programs = postgresPrograms();
  return SOURCES.find((source) => source.programs === programs)?.copyTo(folder) ?? programs;
}
