// A JVM with one Redisson client (java/src/Driver.java).
//
//   const java = await startRedisson(deployment.description, { watchdogMs });
//   const lock = java.lock('name', 'fair');   // each such object has a Java thread of its own
//   await lock.lock(leaseMs); await lock.tryLock(waitMs); await lock.unlock();
//   lock.as('read')                          // another kind, on the same thread
//   await java.stop();
const { execFileSync, spawn } = require('node:child_process');
const { createInterface } = require('node:readline');
const { supervise, until } = require('../support');

const JVM_OPTIONS = [
  '-XX:TieredStopAtLevel=1',
  '-XX:+UseSerialGC',
  '-Dorg.slf4j.simpleLogger.defaultLogLevel=warn',
];
const PLAIN_METHODS = [
  'owner',
  'unlock',
  'forceUnlock',
  'isLocked',
  'getToken',
  'trySetPermits',
  'tryAcquire',
];

async function startRedisson({ topology, nodes, name: primaryName }, { watchdogMs = 30_000 } = {}) {
  const urls = nodes.map(({ host, port }) => `redis://${host}:${port}`);
  const settings = JSON.stringify({ topology, primaryName, urls, watchdogMs });
  const jvm = spawn('java', [...JVM_OPTIONS, '-cp', process.env.REDISSON_CLASS_PATH, 'Driver', settings]);
  const { exited, kill } = supervise(jvm);

  let stderr = '';
  jvm.stderr.setEncoding('utf8').on('data', (text) => (stderr += text));
  // A JVM that has died shows in the calls.
  jvm.stdin.on('error', () => {});
  const died = exited.then(() => ({ error: `The JVM exited.\n${stderr}` }));

  const pending = new Map();
  createInterface({ input: jvm.stdout }).on('line', (line) => {
    const answer = JSON.parse(line);
    pending.get(answer.id)(answer);
    pending.delete(answer.id);
  });

  let calls = 0;
  async function send(call) {
    const id = ++calls;
    jvm.stdin.write(`${JSON.stringify({ id, ...call })}\n`);
    const { value, error } = await Promise.race([new Promise((resolve) => pending.set(id, resolve)), died]);
    if (error) throw new Error(error);
    return value;
  }

  let threads = 0;
  /** @returns {any} */
  function lock(names, kind = 'plain', thread = `${++threads}`) {
    const target = { thread, kind, names: [names].flat() };
    return {
      ...Object.fromEntries(PLAIN_METHODS.map((method) => [method, () => send({ ...target, method })])),
      lock: (ms) => send({ ...target, method: 'lock', ms }),
      tryLock: (ms) => send({ ...target, method: 'tryLock', ms }),
      isAsleep: () => send({ thread: 'observer', method: 'isAsleep', names: [target.thread] }),
      takeTurn: (stockKey) => send({ ...target, method: 'takeTurn', plan: { stockKey } }),
      as: (otherKind) => lock(names, otherKind, thread),
      sell: (plan) => send({ ...target, method: 'sell', plan }),
    };
  }

  /** The methods of java/src/Latches.java. A count travels as `ms`. @returns {any} */
  function latch(name) {
    const target = { thread: `${++threads}`, kind: 'latch', names: [name] };
    const methods = ['trySetCount', 'getCount', 'countDown', 'countDownAndSet', 'await'];
    return Object.fromEntries(methods.map((method) => [method, (ms) => send({ ...target, method, ms })]));
  }

  /** Waits for the stop, since a signal takes a moment and the JVM could take a lock meanwhile. */
  async function freeze() {
    jvm.kill('SIGSTOP');
    await until(() => execFileSync('ps', ['-o', 'stat=', '-p', `${jvm.pid}`]).includes('T'));
  }

  await lock('').owner();
  return { lock, latch, freeze, thaw: () => jvm.kill('SIGCONT'), stop: kill };
}

module.exports = { startRedisson };
