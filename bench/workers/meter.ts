// Adds up what the steps it is given cost this process and Redis.
import { parseInfo, type Clients } from '../../testbed';
import { usageBetween, usageIn, type Usage } from '../redis-usage';

export class Meter {
  us = 0;
  clientUs = 0;
  redisUs = 0;
  scriptUs = 0;
  scripts = 0;
  #redis: Clients['redis'];

  constructor(redis: Clients['redis']) {
    this.#redis = redis;
  }

  async add(step: () => Promise<unknown>): Promise<this> {
    const redisAtStart = await this.#usage();
    const started = performance.now();
    const cpuAtStart = process.cpuUsage();
    await step();
    const { user, system } = process.cpuUsage(cpuAtStart);
    this.us += 1000 * (performance.now() - started);
    this.clientUs += user + system;
    const { cpuUs, scriptUs, scripts } = usageBetween(redisAtStart, await this.#usage());
    this.redisUs += cpuUs;
    this.scriptUs += scriptUs;
    this.scripts += scripts;
    return this;
  }

  /** The costs of one of `count` things, as `name.us`, `name.clientUs` and `name.scriptUs`. */
  per(name: string, count: number): Record<string, number> {
    const costs = ['us', 'clientUs', 'scriptUs'] as const;
    return Object.fromEntries(costs.map((cost) => [`${name}.${cost}`, this[cost] / count]));
  }

  async #usage(): Promise<Usage> {
    return usageIn([parseInfo(await this.#redis.info('all'))]);
  }
}
