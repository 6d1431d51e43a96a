// What the tests share: everything in testbed/index.ts, and the leak check.
//
// The testbed is loaded as .tools/bootstrap.mjs has compiled it, so that child processes need no loader.
require('./ioredis');

module.exports = { ...require('../../.cache/build/testbed'), ...require('./leaks') };
