// The workers of a run. Each place has its own proxies, and gets a new process when the last one is killed.
const { appendFileSync } = require('node:fs');
const { join } = require('node:path');
const { startChild } = require('../support');

class Place {
  /** For each process that has run here, its name and its history. */
  histories = [];
  /** What the processes that ended unasked had to say. */
  crashes = [];
  /** Whether it is on the small side of a partition, and the last fault of its own network. */
  isCutOff = false;
  networkFault;
  #settings;
  #dismissed = new Set();

  constructor(index, route, settings) {
    this.index = index;
    this.route = route;
    this.#settings = settings;
  }

  async start() {
    const { folder, seed, ...settings } = this.#settings;
    const name = `worker-${this.index}.${this.histories.length}`;
    const historyPath = join(folder, `${name}.history`);
    appendFileSync(historyPath, '');
    this.histories.push({ name, place: this.index, path: historyPath });
    const { description } = this.route;
    const args = [JSON.stringify({ ...settings, description, historyPath, seed: `${seed} ${name}` })];
    const child = (this.child = startChild(require.resolve('./worker.js'), { args }));
    void child.exited.then(({ code, signal }) => {
      if (child.stdout) appendFileSync(join(folder, `${name}.log`), child.stdout);
      if (code === 0 || (signal && this.#dismissed.has(child))) return;
      this.crashes.push(`${name} exited with ${signal ?? `code ${code}`}: ${child.stderr}`);
    });
    await this.call('ready');
  }

  /** A process that has crashed answers nothing here, and shows in `crashes`. */
  call(method, ...args) {
    const { child } = this;
    return child.call(method, ...args).catch((error) => {
      if (child.process.exitCode === null && child.process.signalCode === null) throw error;
    });
  }

  async kill() {
    this.#dismissed.add(this.child);
    await this.child?.kill();
  }
}

const createFleet = (size, deployment, settings) =>
  Promise.all(
    Array.from({ length: size }, async (_, i) => new Place(i, await deployment.proxied(), settings)),
  );

module.exports = { createFleet };
