// Compiles testbed/ or bench/ into .cache/build/. A loader would slow both the start of a process and its code.
// The types are checked apart from this, by `npm run typecheck:bench`.
import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';

export function compile(folder) {
  execFileSync(process.execPath, ['node_modules/typescript/bin/tsc', '--project', folder, '--noCheck'], {
    cwd: fileURLToPath(new URL('..', import.meta.url)),
    stdio: 'inherit',
  });
}
