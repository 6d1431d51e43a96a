// The last release, built from this repository's history: `require(installRelease())`.
//
// It gets the dependencies of its own lock file, and the ioredis of this checkout.
import { execFileSync, spawnSync } from 'node:child_process';
import fs from 'node:fs';
import { join } from 'node:path';
import { CACHE, ROOT } from './paths';

export const RELEASE = '0.1.0';
const COMMIT = '608552bb55283990c3ab3246658fd145df5069e6';
const HOME = join(CACHE, `release-${RELEASE}`);

function build(folder: string): void {
  const run = (program: string, ...args: string[]): Buffer =>
    execFileSync(program, args, { cwd: folder, stdio: 'pipe' });
  run('git', '-C', ROOT, 'archive', `--output=${join(folder, 'source.tar')}`, COMMIT);
  run('tar', '-xf', 'source.tar');
  run('npm', 'ci', '--omit=dev', '--omit=peer', '--ignore-scripts', '--no-audit', '--prefer-offline');
  // Today's compiler and type packages need not agree with the old source.
  const settings = JSON.parse(fs.readFileSync(join(folder, 'tsconfig.json'), 'utf8'));
  settings.compilerOptions.noCheck = true;
  fs.writeFileSync(join(folder, 'tsconfig.json'), JSON.stringify(settings));
  run(process.execPath, '.tools/build.mjs');
}

/** Builds the release into .cache/ unless it is there, and gives its folder. */
export function installRelease(): string {
  if (fs.existsSync(HOME)) return HOME;
  if (spawnSync('git', ['-C', ROOT, 'cat-file', '-e', COMMIT]).status !== 0) {
    throw new Error(
      `Release ${RELEASE} is built from commit ${COMMIT.slice(0, 7)}, which git does not find in ${ROOT}. ` +
        'Use a full clone; `git fetch --unshallow` completes a shallow one.',
    );
  }
  fs.mkdirSync(CACHE, { recursive: true });
  // A build that is cut short must not pass for a finished one.
  const work = fs.mkdtempSync(`${HOME}-`);
  try {
    build(work);
    // Another run may have finished meanwhile.
    if (!fs.existsSync(HOME)) fs.renameSync(work, HOME);
  } finally {
    fs.rmSync(work, { recursive: true, force: true });
  }
  return HOME;
}
