// What the interop tests share: a deployment and a JVM for each `describe`, and a fresh client for each test.
import { createLocks, type Locks } from 'redis-baton';
import { assertNoLeaks, connect, startDeployment, until } from '../support';
import { startRedisson } from './redisson';

export const TOPOLOGIES = ['single', 'sentinel', 'cluster'];
export const STOCK_KEY = 'stock';

export const channelOf = (key: string) => `redisson_lock__channel:${key.includes('{') ? key : `{${key}}`}`;

export class Setting {
  deployment: any;
  java!: Awaited<ReturnType<typeof startRedisson>>;
  redis: any;
  locks!: Locks;
  #opened: { locks: Locks; close: () => void }[] = [];

  constructor(
    topology: string,
    { javaWatchdogMs = 120_000, dataKeys = [STOCK_KEY, /^redisson_lock_token:/] as (string | RegExp)[] } = {},
  ) {
    beforeAll(async () => {
      this.deployment = await startDeployment(topology);
      this.java = await startRedisson(this.deployment.description, { watchdogMs: javaWatchdogMs });
      this.redis = connect(this.deployment.description).redis;
    });
    beforeEach(() => {
      this.locks = this.open();
    });
    afterEach(async () => {
      for (const client of this.#opened.splice(0))
        await client.locks.close({ drainMs: 0 }).finally(client.close);
      await assertNoLeaks(this.deployment, { dataKeys });
      await until(async () => expect(await this.channels()).toEqual([]) ?? true, { timeoutMs: 3000 });
    });
    afterAll(async () => {
      await this.java?.stop();
      this.redis?.disconnect();
      await this.deployment?.stop();
    });
  }

  /** Its leases outlast any test, so a Java waiter that gets in was woken by a message. */
  open(options = {}, redisOptions = {}, clusterOptions = {}) {
    const { redis, close } = connect(this.deployment.description, redisOptions, clusterOptions);
    const locks = createLocks({ redis, redisson: true, watchdogMs: 120_000, ...options });
    this.#opened.push({ locks, close });
    return locks;
  }

  async hasShardedChannels() {
    return !(await this.deployment.servers[0].info('server')).redis_version.startsWith('6.');
  }

  /** Redisson's channels and their companions, classic or sharded, that anybody subscribes to. */
  async channels(): Promise<string[]> {
    const kinds = (await this.hasShardedChannels()) ? ['CHANNELS', 'SHARDCHANNELS'] : ['CHANNELS'];
    return (await Promise.all(kinds.map((kind) => this.#pubsub(kind, '*redisson*')))).flat(2);
  }

  /** Subscriptions of Java to a lock's channel: ours come in pairs, with a companion channel. */
  async javaSubscriptions(key: string, command: 'NUMSUB' | 'SHARDNUMSUB', channel = channelOf(key)) {
    const replies = await this.#pubsub(command, channel, `~baton:${channel}`);
    return replies.reduce((sum, [, all, , ours]) => sum + all - ours, 0);
  }

  async untilJavaWaits(key: string, channel = channelOf(key)) {
    const sharded = this.deployment.topology === 'cluster' && (await this.hasShardedChannels());
    await until(
      async () => (await this.javaSubscriptions(key, sharded ? 'SHARDNUMSUB' : 'NUMSUB', channel)) > 0,
    );
  }

  async untilNodeWaits(name: string, count = 1) {
    await until(async () => (await this.locks.getLock(name).inspect()).waiters.length === count);
  }

  #pubsub(...args: string[]): Promise<any[]> {
    return Promise.all(this.deployment.servers.map((server: any) => server.admin.pubsub(...args)));
  }
}
