// Java Redisson's processes. A JVM takes long to warm up, so a contender keeps its own for all its runs.
import { spawn } from 'node:child_process';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import {
  ROOT,
  supervise,
  type Address,
  type Deployment,
  type Description,
  type Remote,
  type Supervisor,
} from '../testbed';
import { measure, warmUp, type Callers, type Run } from './measure';
import type { Figures, Workload } from './workload';

export type JavaLock = 'plain' | 'fair';

type Jvm = Callers & Remote<{ open: (kind: JavaLock, node: Address) => boolean }> & Pick<Supervisor, 'kill'>;

const SOURCE = join(ROOT, 'bench/workers/Callers.java');
const WAKE_UP_MS = 300;

function startJvm(classPath: string): Jvm {
  const jvm = spawn('java', ['-Dorg.slf4j.simpleLogger.defaultLogLevel=warn', '-cp', classPath, SOURCE], {
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  const { kill } = supervise(jvm);
  const answers = createInterface({ input: jvm.stdout })[Symbol.asyncIterator]();
  return {
    kill,
    async call(method: string, ...args: unknown[]) {
      jvm.stdin.write(`${JSON.stringify({ method, args })}\n`);
      const { value, done } = await answers.next();
      if (done) throw new Error('The JVM exited.');
      return JSON.parse(value);
    },
  };
}

export class JavaContender {
  #kind: JavaLock;
  #jvms: Jvm[];

  constructor(classPath: string, kind: JavaLock, processes: number) {
    this.#kind = kind;
    this.#jvms = Array.from({ length: processes }, () => startJvm(classPath));
  }

  /** Spends most of `ms` on free locks, which turn fastest, and the rest on the contended workload. */
  warmUp(deployment: Deployment, contended: Workload, ms: number): Promise<void> {
    return this.#awake(this.#jvms, deployment.description, async (jvms) => {
      await warmUp(jvms, deployment, (ms * 2) / 3);
      await measure(jvms, deployment, { ...contended, warmupMs: 0, ms: ms / 3 });
    });
  }

  measure({ deployment, route, workload }: Run): Promise<Figures> {
    return this.#awake(this.#jvms.slice(0, workload.processes), route, (jvms) =>
      measure(jvms, deployment, { ...workload, warmupMs: Math.min(workload.warmupMs, WAKE_UP_MS) }),
    );
  }

  stop(): Promise<unknown> {
    return Promise.all(this.#jvms.map((jvm) => jvm.kill()));
  }

  /** Between runs the JVMs are suspended, so that their compilers take no time from another contender. */
  async #awake<T>(jvms: Jvm[], route: Description, use: (jvms: Jvm[]) => Promise<T>): Promise<T> {
    for (const jvm of jvms) void jvm.kill('SIGCONT');
    await Promise.all(jvms.map((jvm) => jvm.call('open', this.#kind, route.nodes[0]!)));
    const result = await use(jvms);
    for (const jvm of jvms) void jvm.kill('SIGSTOP');
    return result;
  }
}
