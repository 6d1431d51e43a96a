const { availableParallelism } = require('node:os');
const { ioredisPackage } = require('./test/support/ioredis');

/** @type {import('jest').Config} */
module.exports = {
  roots: ['<rootDir>/src', '<rootDir>/test'],
  testMatch: ['<rootDir>/test/**/*.test.ts'],
  // These have their own commands, which override this list.
  testPathIgnorePatterns: [
    '<rootDir>/test/interop/',
    '<rootDir>/test/nextjs/',
    '<rootDir>/test/package/',
    '<rootDir>/test/postgres/',
  ],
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
  globalSetup: '<rootDir>/test/support/prepare.js',
  testEnvironment: '<rootDir>/test/support/jest-environment.js',
  testTimeout: 60_000,
  // Most tests wait for leases and heartbeats, not for the processor.
  maxWorkers: Math.min(availableParallelism() * 2, 8),
};
