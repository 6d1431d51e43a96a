import { RESERVED_PREFIX } from '../../options';
import { quote } from '../../printable';
import { bulk } from './script-call';
import { hashTagOf, slotOf, tagFor } from './slots';

const LATCH_HELPERS = [':receipts', ':waiters', ':marker'];

type Parts = [string, string, string, string, string];

/** The names of keys and channels. docs/redis-layout.md describes them. */
export class Keys {
  readonly channelPrefix: string;
  readonly cluster: boolean;
  readonly #prefix: string;
  readonly #parts: Parts[] = [];

  /** @param prefix The client's `keyPrefix` and the `prefix` option, joined. */
  constructor(prefix: string, cluster: boolean) {
    if (cluster && prefix.includes('{') && hashTagOf(prefix) === undefined) {
      throw new RangeError(
        `In Cluster, a prefix with "{" must contain a whole hash tag such as "{app}"; got ${quote(prefix)}.`,
      );
    }
    this.#prefix = prefix;
    this.cluster = cluster;
    this.channelPrefix = prefix + RESERVED_PREFIX;
  }

  lock(name: string): string {
    return this.#prefix + name;
  }

  nameOf(lockKey: string): string {
    return lockKey.slice(this.#prefix.length);
  }

  /** Operations can share a script only within a slot. Outside Cluster all is slot 0. */
  slot(name: string): number {
    return this.cluster ? slotOf(this.lock(name)) : 0;
  }

  /** What the keys other than a lock's hash begin with. The tag puts them in the slot whatever braces a name has. */
  helperPrefix(slot: number): string {
    return this.cluster ? `${this.channelPrefix}{${tagFor(slot)}}` : this.channelPrefix;
  }

  /** The four keys of each lock or latch, in Redis's protocol. What stands between the names depends only on their length. */
  encodeLocks(slot: number, locks: readonly { name: string; verb: string }[]): string {
    let text = '';
    for (const { name, verb } of locks) {
      if (verb === 'latch') {
        text +=
          bulk(this.lock(name)) +
          LATCH_HELPERS.map((suffix) => bulk(this.helperPrefix(slot) + name + suffix)).join('');
        continue;
      }
      const bytes = Buffer.byteLength(name);
      const parts = this.cluster
        ? this.#partsAround(slot, bytes)
        : (this.#parts[bytes] ??= this.#partsAround(slot, bytes));
      text += parts[0] + name + parts[1] + name + parts[2] + name + parts[3] + name + parts[4];
    }
    return text;
  }

  /** The SCAN pattern for the locks whose names match a glob. */
  scanPattern(glob: string): string {
    return this.#prefix.replace(/[\\*?[\]]/g, '\\$&') + glob;
  }

  #partsAround(slot: number, bytes: number): Parts {
    const helper = this.helperPrefix(slot);
    const helperBytes = Buffer.byteLength(helper) + bytes;
    return [
      `$${Buffer.byteLength(this.#prefix) + bytes}\r\n${this.#prefix}`,
      `\r\n$${helperBytes + ':state'.length}\r\n${helper}`,
      `:state\r\n$${helperBytes + ':queue'.length}\r\n${helper}`,
      `:queue\r\n$${helperBytes + ':leases'.length}\r\n${helper}`,
      ':leases\r\n',
    ];
  }
}
