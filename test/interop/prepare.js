// Jest's global setup for the interop tests: the usual one, and the Java driver.
const prepare = require('../support/prepare');
const { buildJava } = require('./build-java');

module.exports = function prepareInterop() {
  try {
    process.env.REDISSON_CLASS_PATH = buildJava();
  } catch (error) {
    console.error(error.message);
    process.exit(1);
  }
  prepare();
};
