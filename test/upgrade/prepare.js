// Jest's global setup for the upgrade tests: the usual one, and the releases, whose first build outlasts a test's limit.
const prepare = require('../support/prepare');

module.exports = function prepareUpgrade() {
  prepare();
  const { installRelease } = require('../support');
  try {
    installRelease();
    installRelease('0.1.0');
  } catch (error) {
    console.error(error.message);
    process.exit(1);
  }
};
