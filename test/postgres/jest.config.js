const base = require('../../jest.config');

/** @type {import('jest').Config} */
module.exports = {
  ...base,
  rootDir: '../..',
  testMatch: ['<rootDir>/test/postgres/*.test.ts'],
  testPathIgnorePatterns: [],
  globalSetup: '<rootDir>/test/postgres/prepare.ts',
};
