// Real child processes, which never outlive the test file or the parent. A .ts script runs through tsx.
//
//   const child = startChild(require.resolve('./worker.js'), { args: [JSON.stringify(description)], env });
//   await child.call('acquire', 'name');        // runs a function that the script gave to answerCalls
//   child.send(message);
//   await child.next((m) => m.entered);         // takes the first unread message that matches (any, by default)
//   child.messages, child.stdout, child.stderr  // everything so far
//   child.freeze(); child.thaw();               // SIGSTOP, SIGCONT
//   await child.kill();                         // SIGKILL, or the given signal; resolves as `exited` does
//   const { code, signal } = await child.exited;
//
// In the script:   answerCalls({ async acquire(name) { ... } });   and   process.send(message);
// `call` and `next` reject, with the child's stderr, if it exits first. A script that listens for messages
// stays alive until it calls process.disconnect().
import { fork, type ChildProcess, type ForkOptions } from 'node:child_process';
import { pathToFileURL } from 'node:url';
import { supervise, type Exit, type Supervisor } from './cleanup';

/** The functions that a script gives to `answerCalls`. */
export type Methods = Record<string, (...args: never[]) => unknown>;

/** The calling side of a script whose functions are `Script`. */
export interface Remote<Script extends Methods> {
  call<Name extends keyof Script>(
    method: Name,
    ...args: Parameters<Script[Name]>
  ): Promise<Awaited<ReturnType<Script[Name]>>>;
}

interface Call {
  call: number;
  method: string;
  args: never[];
}

interface Answer {
  answerTo: number;
  value?: unknown;
  error?: { name?: string; message: string; code?: string };
}

interface Reader {
  matches: (message: unknown) => boolean;
  resolve: (message: unknown) => void;
  reject: (error: Error) => void;
}

type ChildOptions = ForkOptions & { args?: string[] };

export class Child<Script extends Methods = Methods> implements Remote<Script> {
  readonly process: ChildProcess;
  readonly pid?: number;
  readonly exited: Promise<Exit>;
  messages: unknown[] = [];
  stdout = '';
  stderr = '';
  #unread: unknown[] = [];
  #readers = new Set<Reader>();
  #calls = 0;
  #supervisor: Supervisor;
  #end?: Error;

  constructor(script: string, { args = [], env = {}, execArgv = [], ...options }: ChildOptions = {}) {
    const loader = /\.[cm]?ts$/.test(script) ? ['--import', pathToFileURL(require.resolve('tsx')).href] : [];
    this.process = fork(script, args, {
      env: { ...process.env, ...env },
      execArgv: [...loader, ...execArgv],
      silent: true,
      ...options,
    });
    this.pid = this.process.pid;
    this.#supervisor = supervise(this.process);
    this.process.stdout?.setEncoding('utf8').on('data', (text) => (this.stdout += text));
    this.process.stderr?.setEncoding('utf8').on('data', (text) => (this.stderr += text));
    this.process.on('message', (message) => this.#receive(message));
    // On 'close', when the last output and messages have been read.
    this.exited = new Promise((resolve) => {
      this.process.on('close', (code, signal) => {
        this.#end = new Error(`${script} exited with ${signal ?? `code ${code}`}\n${this.stderr}`);
        for (const reader of this.#readers) reader.reject(this.#end);
        resolve({ code, signal });
      });
    });
  }

  send(message: object | string): void {
    // A child that has died shows in `next`, `call` and `exited`.
    this.process.send(message, () => {});
  }

  next<Message>(matches: (message: Message) => unknown = () => true): Promise<Message> {
    return quiet(
      this.#read<Message>((message) => !isAnswer(message) && Boolean(matches(message as Message))),
    );
  }

  call<Name extends keyof Script>(
    method: Name,
    ...args: Parameters<Script[Name]>
  ): Promise<Awaited<ReturnType<Script[Name]>>> {
    const call = ++this.#calls;
    this.send({ call, method, args });
    const answer = this.#read<Answer>((message) => isAnswer(message) && message.answerTo === call).then(
      ({ value, error }) => {
        if (error) throw Object.assign(new Error(), error);
        return value as Awaited<ReturnType<Script[Name]>>;
      },
    );
    return quiet(answer);
  }

  freeze(): void {
    this.process.kill('SIGSTOP');
  }

  thaw(): void {
    this.process.kill('SIGCONT');
  }

  kill(signal?: NodeJS.Signals): Promise<Exit> {
    void this.#supervisor.kill(signal);
    return this.exited;
  }

  async #read<Message>(matches: Reader['matches']): Promise<Message> {
    const index = this.#unread.findIndex(matches);
    if (index >= 0) return this.#unread.splice(index, 1)[0] as Message;
    if (this.#end) throw this.#end;
    return new Promise<unknown>((resolve, reject) =>
      this.#readers.add({ matches, resolve, reject }),
    ) as Promise<Message>;
  }

  #receive(message: unknown): void {
    if (!isAnswer(message)) this.messages.push(message);
    const reader = [...this.#readers].find(({ matches }) => matches(message));
    if (reader && this.#readers.delete(reader)) reader.resolve(message);
    else this.#unread.push(message);
  }
}

const isAnswer = (message: unknown): message is Answer => (message as Answer | null)?.answerTo !== undefined;

/** Killing a child in the middle of a call that nobody awaits is no unhandled rejection. */
function quiet<T>(promise: Promise<T>): Promise<T> {
  promise.catch(() => {});
  return promise;
}

export function answerCalls(methods: Methods): void {
  const respond = async (message: Call): Promise<void> => {
    const answer: Answer = { answerTo: message.call };
    try {
      answer.value = await methods[message.method]!(...message.args);
    } catch (thrown) {
      const error = thrown as NodeJS.ErrnoException | undefined;
      answer.error = { name: error?.name, message: error?.message ?? String(thrown), code: error?.code };
    }
    if (process.connected) process.send!(answer);
  };
  process.on('message', (message: Call | null) => {
    if (message?.call !== undefined) void respond(message);
  });
}

export const startChild = <Script extends Methods = Methods>(
  script: string,
  options?: ChildOptions,
): Child<Script> => new Child(script, options);
