const { answerCalls, startServer } = require('..');

answerCalls({
  add: (a, b) => a + b,
  fail: () => Promise.reject(new RangeError('too far')),
  never: () => new Promise(() => {}),
  ioredisFiles: async () => [
    require('ioredis').Redis === (await import('ioredis')).default,
    require.resolve('ioredis'),
  ],
  async startFrozenServer() {
    const server = await startServer();
    server.freeze();
    return server.port;
  },
});
