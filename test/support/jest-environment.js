// Named in jest.config.js. Stops the servers, proxies, clients and children that a test file left running.
const { TestEnvironment } = require('jest-environment-node');

module.exports = class extends TestEnvironment {
  async setup() {
    await super.setup();
    this.global.pendingStops = new Set();
  }

  async teardown() {
    await Promise.allSettled([...this.global.pendingStops].map(async (stop) => stop()));
    await super.teardown();
  }
};
