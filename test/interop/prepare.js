// Jest's global setup for the interop tests: the usual one, and the Java driver.
const { join } = require('node:path');
const prepare = require('../support/prepare');

module.exports = function prepareInterop() {
  prepare();
  const { buildJava } = require('../support');
  try {
    process.env.REDISSON_CLASS_PATH = buildJava(join(__dirname, 'java/src'));
  } catch (error) {
    console.error(error.message);
    process.exit(1);
  }
};
