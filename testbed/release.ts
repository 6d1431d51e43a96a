// A release, built from this repository's history: `require(installRelease())` is the last one.
//
// It gets the dependencies of its own lock file, and the ioredis of this checkout.
import { execFileSync, spawnSync } from 'node:child_process';
import fs from 'node:fs';
import { join } from 'node:path';
import { CACHE, ROOT } from './paths';

const COMMITS = {
  '0.1.0': '608552bb55283990c3ab3246658fd145df5069e6',
  '0.2.0': '810266fa1e64f5571d0368c15ed3b54315c0a476',
};

/** The last one. */
export const RELEASE = '0.2.0';

function build(commit: string, folder: string): void {
  const run = (program: string, ...args: string[]): Buffer =>
    execFileSync(program, args, { cwd: folder, stdio: 'pipe' });
  run('git', '-C', ROOT, 'archive', `--output=${join(folder, 'source.tar')}`, commit);
  run('tar', '-xf', 'source.tar');
  run('npm', 'ci', '--omit=dev', '--omit=peer', '--ignore-scripts', '--no-audit', '--prefer-offline');
  // Today's compiler and type packages need not agree with the old source.
  const settings = JSON.parse(fs.readFileSync(join(folder, 'tsconfig.json'), 'utf8'));
  settings.compilerOptions.noCheck = true;
  fs.writeFileSync(join(folder, 'tsconfig.json'), JSON.stringify(settings));
  run(process.execPath, '.tools/build.mjs');
}

/** Builds the release into .cache/ unless it is there, and gives its folder. */
export function installRelease(version: keyof typeof COMMITS = RELEASE): string {
  const commit = COMMITS[version];
  const home = join(CACHE, `release-${version}`);
  if (fs.existsSync(home)) return home;
  if (spawnSync('git', ['-C', ROOT, 'cat-file', '-e', commit]).status !== 0) {
    throw new Error(
      `Release ${version} is built from commit ${commit.slice(0, 7)}, which git does not find in ${ROOT}. ` +
        'Use a full clone; `git fetch --unshallow` completes a shallow one.',
    );
  }
  fs.mkdirSync(CACHE, { recursive: true });
  // A build that is cut short must not pass for a finished one.
  const work = fs.mkdtempSync(`${home}-`);
  try {
    build(commit, work);
    // Another run may have finished meanwhile.
    if (!fs.existsSync(home)) fs.renameSync(work, home);
  } finally {
    fs.rmSync(work, { recursive: true, force: true });
  }
  return home;
}
