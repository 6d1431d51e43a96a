// Installs the libraries that the benchmark runs beside ours, and compiles it.
import './bootstrap.mjs';
import { execSync } from 'node:child_process';
import { rmSync, symlinkSync } from 'node:fs';
import { compile } from './compile.mjs';

execSync('npm install --loglevel=error', { cwd: new URL('../bench', import.meta.url), stdio: 'inherit' });
compile('bench');

// The compiled code looks for those libraries beside itself.
const link = new URL('../.cache/build/bench/node_modules', import.meta.url);
rmSync(link, { force: true });
symlinkSync('../../../bench/node_modules', link);
