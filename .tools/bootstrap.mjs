// Readies a fresh clone for a script that starts servers: npm dependencies, a Redis server binary, dist/.
//
//   "bench": "node .tools/bootstrap.mjs && tsx bench/main.ts"
//
// A script that runs jest needs only install.mjs, since jest's global setup does the rest.
import './install.mjs';
import prepare from '../test/support/prepare.js';

prepare();
