const { availableParallelism } = require('node:os');
const { ioredisPackage } = require('./test/support/ioredis');
const { TIERS } = require('./test/tiers');

const project = (displayName, { folders, setup = 'support/prepare.js' }) => ({
  displayName,
  roots: ['<rootDir>/src', '<rootDir>/test'],
  testMatch: folders.map((folder) => `<rootDir>/test/${folder}/**/*.test.?([cm])[jt]s`),
  transform: {
    '\\.ts$': [
      '@swc/jest',
      { jsc: { target: 'es2022', parser: { syntax: 'typescript', decorators: true } } },
    ],
  },
  moduleNameMapper: {
    '^redis-baton$': '<rootDir>/src/index.ts',
    '^ioredis$': require.resolve(ioredisPackage),
  },
  globalSetup: `<rootDir>/test/${setup}`,
  testEnvironment: '<rootDir>/test/support/jest-environment.js',
});

const core = {
  ...project('core', { folders: ['**'] }),
  testPathIgnorePatterns: Object.values(TIERS).flatMap(({ folders }) =>
    folders.map((folder) => `<rootDir>/test/${folder}/`),
  ),
};

/** @type {import('jest').Config} */
module.exports = {
  projects: [core, ...Object.entries(TIERS).map((tier) => project(...tier))],
  testTimeout: 60_000,
  // Most tests wait for leases and heartbeats, not for the processor.
  maxWorkers: Math.min(availableParallelism() * 3, 8),
};
