// Builds dist/: one CommonJS build, an ES module wrapper around it, and the Lua source embedded.
import { execFileSync } from 'node:child_process';
import { rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

const require = createRequire(import.meta.url);
const root = fileURLToPath(new URL('..', import.meta.url));
const dist = join(root, 'dist');
const tsc = join(dirname(require.resolve('typescript/package.json')), 'bin', 'tsc');

rmSync(dist, { recursive: true, force: true });
execFileSync(process.execPath, [tsc], { cwd: root, stdio: 'inherit' });

// Files read at run time do not survive a bundler.
const loader = join(dist, 'stores/redis/protocol/scripts.js');
const { SCRIPTS } = require(loader);
writeFileSync(loader, `'use strict';\n// Joined from lua/.\nexports.SCRIPTS = ${JSON.stringify(SCRIPTS)};\n`);

// A second build would mean a second AsyncLocalStorage, so `import` gets a wrapper.
const names = Object.keys(require(join(dist, 'index.js')));
writeFileSync(join(dist, 'index.mjs'), `export { ${names.join(', ')} } from './index.js';\n`);
writeFileSync(join(dist, 'index.d.mts'), `export * from './index.js';\n`);
