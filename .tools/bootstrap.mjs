// Readies a fresh clone for a script that starts servers: the npm dependencies, the compiled testbed,
// a Redis server binary, and dist/, which child processes load as 'redis-baton'.
import './install.mjs';
import { compile } from './compile.mjs';

compile('testbed');
const { serverBinary } = await import('../.cache/build/testbed/server-binary.js');
try {
  serverBinary();
} catch (error) {
  console.error(error.message);
  process.exit(1);
}
await import('./build.mjs');
