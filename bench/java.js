// Java Redisson's processes. A JVM takes long to warm up, so a contender keeps its own for all its runs.
const { spawn } = require('node:child_process');
const { join } = require('node:path');
const { createInterface } = require('node:readline');
const { supervise } = require('../test/support/cleanup');
const { measure, warmUp } = require('./measure');

const SOURCE = join(__dirname, 'workers/Callers.java');
const WAKE_UP_MS = 300;

function startJvm(classPath) {
  const jvm = spawn('java', ['-Dorg.slf4j.simpleLogger.defaultLogLevel=warn', '-cp', classPath, SOURCE], {
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  const { kill } = supervise(jvm);
  const answers = createInterface({ input: jvm.stdout })[Symbol.asyncIterator]();
  return {
    kill,
    async call(method, ...args) {
      jvm.stdin.write(`${JSON.stringify({ method, args })}\n`);
      const { value, done } = await answers.next();
      if (done) throw new Error('The JVM exited.');
      return JSON.parse(value);
    },
  };
}

class JavaContender {
  #kind;
  #jvms;

  constructor(classPath, kind, processes) {
    this.#kind = kind;
    this.#jvms = Array.from({ length: processes }, () => startJvm(classPath));
  }

  /** Spends most of `ms` on free locks, which turn fastest, and the rest on the contended workload. */
  warmUp(deployment, contended, ms) {
    return this.#awake(this.#jvms, deployment.description, async (jvms) => {
      await warmUp(jvms, deployment, (ms * 2) / 3);
      await measure(jvms, deployment, contended, { warmupMs: 0, ms: ms / 3 });
    });
  }

  measure({ deployment, route, workload, timing }) {
    return this.#awake(this.#jvms.slice(0, workload.processes), route, (jvms) =>
      measure(jvms, deployment, workload, { ...timing, warmupMs: Math.min(timing.warmupMs, WAKE_UP_MS) }),
    );
  }

  stop() {
    return Promise.all(this.#jvms.map((jvm) => jvm.kill()));
  }

  /** Between runs the JVMs are suspended, so that their compilers take no time from another contender. */
  async #awake(jvms, route, use) {
    for (const jvm of jvms) void jvm.kill('SIGCONT');
    await Promise.all(jvms.map((jvm) => jvm.call('open', this.#kind, route.nodes[0])));
    const result = await use(jvms);
    for (const jvm of jvms) void jvm.kill('SIGSTOP');
    return result;
  }
}

module.exports = { JavaContender };
