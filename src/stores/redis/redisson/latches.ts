import { RESERVED_PREFIX } from '../../../options';
import type { LatchStore, LatchView, Round } from '../../latches';
import type { Settings } from '../settings';
import { scan, type Topology } from '../topology/topology';
import type { Subscriptions, Topic } from './subscriptions';

const MARKER = ':marker';

interface HeardRound {
  /** The round as Redis last named it. */
  readonly stored?: Round;
  /** Shared by all rounds since the last zero. */
  readonly heard: { zero: boolean };
}

/** `round` lasts from now until the next zero. Waiters share it, and so their reads. */
type LatchTopic = Topic & { round: HeardRound };

/** Hears Java bring latches to zero. That message is the only sign of it if Java sets a new count at once. */
export class RedissonLatches implements LatchStore {
  readonly read: LatchStore['read'] = (name) => this.latches.read(name);
  readonly change: LatchStore['change'] = (...args) => this.latches.change(...args);

  constructor(
    private readonly host: Settings & { topology: Topology },
    private readonly latches: LatchStore,
    private readonly subscriptions: Subscriptions,
  ) {}

  async watch(name: string, round?: Round): Promise<LatchView> {
    const known = round as HeardRound | undefined;
    const view = known?.heard.zero ? undefined : await this.latches.watch(name, known?.stored);
    if (!view || known?.heard.zero) return { count: 0, ageMs: null, waitingClients: 0, outcome: 'zero' };
    if (view.outcome || view.count === 0) return view;

    const topic = this.#topicOf(name);
    const subscribed = this.subscriptions.subscribe(name, topic);
    // Its answer comes after every earlier message, so a newcomer does not take the last round's zero for its own.
    if (!known) await subscribed;
    if (topic.round.stored !== view.round) topic.round = { ...topic.round, stored: view.round };
    // For a newcomer, the count may have reached zero before the subscription began.
    return known ? { ...view, round: topic.round } : this.watch(name, topic.round);
  }

  /** Java's latch looks like any other number, so only those with a marker are found. */
  async *names(pattern: string): AsyncIterable<string[]> {
    const { keys, topology } = this.host;
    const match = keys.scanPattern(`${RESERVED_PREFIX}${keys.cluster ? '{*}' : ''}${pattern}${MARKER}`);
    for await (const markers of scan(topology, match, 'string')) {
      const stems = markers.map((key) => key.slice(keys.channelPrefix.length, -MARKER.length));
      yield keys.cluster ? stems.map((stem) => stem.slice(stem.indexOf('}') + 1)) : stems;
    }
  }

  #topicOf(name: string): LatchTopic {
    // Unlike a lock's, it has braces even if the key does.
    const channel = `redisson_countdownlatch__channel__{${this.host.keys.lock(name)}}`;
    const resync = (): void => this.host.listener.wake(name, 0);
    const receive = (_channel: string, message: string): void => {
      if (message !== '0') return;
      topic.round.heard.zero = true;
      topic.round = { heard: { zero: false } };
      resync();
    };
    const topic: LatchTopic = {
      channels: [channel],
      wantedAt: 0,
      round: { heard: { zero: false } },
      receive,
      resync,
    };
    return (this.subscriptions.topics.get(channel) as LatchTopic | undefined) ?? topic;
  }
}
