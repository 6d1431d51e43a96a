// Gets a server binary and builds dist/, which child processes load as 'redis-baton'.
// It is jest's global setup; other scripts get it through .tools/bootstrap.mjs.
const { spawnSync } = require('node:child_process');
const { serverBinary } = require('./server-binary');

module.exports = function prepare() {
  try {
    process.env.REDIS_SERVER = serverBinary();
  } catch (error) {
    console.error(error.message);
    process.exit(1);
  }
  const { status } = spawnSync(process.execPath, [require.resolve('../../.tools/build.mjs')], {
    stdio: 'inherit',
  });
  if (status !== 0) process.exit(1);
};
