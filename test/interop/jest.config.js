const base = require('../../jest.config');

/** @type {import('jest').Config} */
module.exports = {
  ...base,
  rootDir: '../..',
  testMatch: ['<rootDir>/test/interop/*.test.ts'],
  testPathIgnorePatterns: [],
  globalSetup: '<rootDir>/test/interop/prepare.js',
  // Each file runs a JVM, and the sales keep the processor busy.
  maxWorkers: 2,
};
