// A process that takes locks under a tracing agent. The agent is installed first, as in an application.
const { tracingChannel } = require('node:diagnostics_channel');

const [agent, url] = process.argv.slice(2);
/** The text of each command that the agent has seen end. */
const traces = [];

const AGENTS = {
  /** As Sentry listens. */
  channel() {
    const asyncEnd = ({ command, args }) => traces.push([command, ...args].join(' '));
    tracingChannel('ioredis:command').subscribe({ asyncEnd });
  },

  /** As dd-trace wraps ioredis: it waits on each command's promise, and leaves out the arguments of AUTH. */
  wrapper() {
    const { prototype } = require('ioredis').Redis;
    const { sendCommand } = prototype;
    prototype.sendCommand = function (command, ...rest) {
      const { name, args, promise } = command;
      const finish = () => traces.push(name === 'auth' ? name : [name, ...args].join(' '));
      promise.then(finish, finish);
      return sendCommand.call(this, command, ...rest);
    };
  },

  opentelemetry() {
    const { IORedisInstrumentation } = require('@opentelemetry/instrumentation-ioredis');
    const { NodeTracerProvider } = require('@opentelemetry/sdk-trace-node');
    const onEnd = ({ attributes }) => traces.push(attributes['db.query.text']);
    const provider = new NodeTracerProvider({ spanProcessors: [{ onStart() {}, onEnd }] });
    provider.register();
    // The library's requests belong to no caller's span.
    new IORedisInstrumentation({ requireParentSpan: false }).setTracerProvider(provider);
  },
};
AGENTS[agent]();

const { createLocks } = require('redis-baton');
const { answerCalls } = require('../support');

const clients = [createLocks({ redis: url }), createLocks({ redis: url })];
let inside = 0;
let hold;

answerCalls({
  /** Has callers of two clients compete for one lock and re-enter it. Gives the most that were inside at once. */
  async compete(count) {
    const visit = (lock) =>
      lock.withLock(async () => {
        const seen = ++inside;
        await lock.withLock(({ extend }) => extend(30_000));
        inside--;
        return seen;
      });
    const visits = Array.from({ length: count }, (_, i) => visit(clients[i % 2].getFairLock('a')));
    return Math.max(...(await Promise.all(visits)));
  },
  acquire: async () => void (hold = await clients[0].getLock('held').acquire()),
  release: () => hold.release(),
  takeTraces: () => traces.splice(0),
  close: () => Promise.all(clients.map((locks) => locks.close())),
});
