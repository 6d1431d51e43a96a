// Jest's global setup.
const { spawnSync } = require('node:child_process');

module.exports = function prepare() {
  const bootstrap = require.resolve('../../.tools/bootstrap.mjs');
  if (spawnSync(process.execPath, [bootstrap], { stdio: 'inherit' }).status !== 0) process.exit(1);
  // Spares every test file the search.
  process.env.REDIS_SERVER = require('../../.cache/build/testbed/server-binary').serverBinary();
};
