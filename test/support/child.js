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
require('./ioredis');
const { fork } = require('node:child_process');
const { pathToFileURL } = require('node:url');
const { supervise } = require('./cleanup');

class Child {
  messages = [];
  stdout = '';
  stderr = '';
  #unread = [];
  #readers = new Set();
  #calls = 0;
  #supervisor;
  #end;

  constructor(script, { args = [], env = {}, execArgv = [], ...options } = {}) {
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

  send(message) {
    // A child that has died shows in `next`, `call` and `exited`.
    this.process.send(message, () => {});
  }

  next(matches = () => true) {
    return quiet(this.#read((message) => !isAnswer(message) && matches(message)));
  }

  call(method, ...args) {
    const call = ++this.#calls;
    this.send({ call, method, args });
    const answer = this.#read((message) => message?.answerTo === call).then(({ value, error }) => {
      if (error) throw Object.assign(new Error(), error);
      return value;
    });
    return quiet(answer);
  }

  freeze() {
    this.process.kill('SIGSTOP');
  }

  thaw() {
    this.process.kill('SIGCONT');
  }

  kill(signal) {
    void this.#supervisor.kill(signal);
    return this.exited;
  }

  async #read(matches) {
    const index = this.#unread.findIndex(matches);
    if (index >= 0) return this.#unread.splice(index, 1)[0];
    if (this.#end) throw this.#end;
    return new Promise((resolve, reject) => this.#readers.add({ matches, resolve, reject }));
  }

  #receive(message) {
    if (!isAnswer(message)) this.messages.push(message);
    const reader = [...this.#readers].find(({ matches }) => matches(message));
    if (this.#readers.delete(reader)) reader.resolve(message);
    else this.#unread.push(message);
  }
}

const isAnswer = (message) => message?.answerTo !== undefined;

/** Killing a child in the middle of a call that nobody awaits is no unhandled rejection. */
function quiet(promise) {
  promise.catch(() => {});
  return promise;
}

function answerCalls(methods) {
  process.on('message', async (message) => {
    if (message?.call === undefined) return;
    const answer = { answerTo: message.call };
    try {
      answer.value = await methods[message.method](...message.args);
    } catch (error) {
      answer.error = { name: error?.name, message: error?.message ?? String(error), code: error?.code };
    }
    if (process.connected) process.send(answer);
  });
}

const startChild = (script, options) => new Child(script, options);

module.exports = { answerCalls, startChild };
