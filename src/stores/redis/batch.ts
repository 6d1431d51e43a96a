import { LockUsageError } from '../../errors';
import { quote } from '../../printable';
import { StoreError } from '../store';
import type { Batcher } from './batcher';
import { refusal } from './failures';
import type { Link } from './link';
import { SCRIPTS } from './lua-source';
import type { Operation } from './operations';
import type { WireNotice } from './wire';

/** Operations on one slot that one run of a script carries out. */
export class Batch {
  readonly operations: Operation[] = [];
  script: Operation['script'] = 'batch';
  link: Link | undefined;
  /** Whether it may grant or renew, which replicas must confirm, and whether it speaks for a waiter. */
  claims = false;
  waits = false;
  /** On the monotonic clock; no lease that it gave began earlier. */
  sentAt = 0;
  /** What was left of the server's grace when it was sent. */
  graceMs = 0;
  /** True if replicas have its writes or need not; an error if they were asked in vain. */
  confirmed: boolean | StoreError = false;

  constructor(
    readonly batcher: Batcher,
    readonly slot: number,
    readonly isHeartbeat: boolean,
  ) {}

  add(operation: Operation): void {
    const { verb, script, claims } = operation;
    if (this.operations.push(operation) === 1 || script === 'manage') this.script = script;
    else if (this.script !== 'manage') this.script = 'batch';
    this.claims ||= claims;
    this.waits ||= verb === 'acquire' || this.isHeartbeat;
  }

  /** The arguments of EVAL or EVALSHA. Called right before they are sent. */
  encode(part: 'sha' | 'source', now: number, reconnected: boolean): string[] {
    const { keys, sender } = this.batcher.client;
    const { name, first, others } = this.operations[0]!;
    const { grace, eviction } = this.link!;
    this.sentAt = now;
    this.graceMs = grace.leftMs(now);
    if (this.graceMs > 0 || eviction.needsLedger) this.script = 'manage';
    const script = SCRIPTS[this.script][part];
    if (this.script === 'renew') return [script, '1', keys.lock(name), first, ...others];
    const prefix = keys.helperPrefix(this.slot);
    const args = [script, `${1 + 4 * this.operations.length + +eviction.needsLedger}`, `${prefix}token`];
    for (const { name } of this.operations) {
      const stem = prefix + name;
      args.push(keys.lock(name), `${stem}:state`, `${stem}:queue`, `${stem}:leases`);
    }
    if (eviction.needsLedger) args.push(`${prefix}ledger`);
    args.push(`${now} ${+reconnected}${sender}`);
    if (this.script === 'batch' || this.script === 'manage') args.push(groupsOf(this.operations));
    else args.push(first, ...others);
    if (this.script === 'manage') args.push(`${this.graceMs || ''}`, eviction.needsLedger ? 'ledger' : '');
    return args;
  }

  succeed(reply: string, confirmed: boolean | StoreError): void {
    type Parsed = [results: (string | { failed?: string })[], notices?: WireNotice[]];
    const parsed: Parsed = reply.startsWith('[') ? JSON.parse(reply) : [[reply]];
    this.confirmed = confirmed;
    this.operations.forEach((operation, index) => {
      const result = parsed[0][index];
      const failed = typeof result === 'object' && result.failed;
      if (failed) this.batcher.fail([operation], this.#explain(operation, new Error(failed)), this.link);
      else operation.succeed(result as never, this);
    });
    this.batcher.client.replied(parsed[1], confirmed === true && !this.link!.eviction.needsLedger);
  }

  fail(error: StoreError): void {
    // The script of one operation leaves it to Redis to report that operation's failure.
    const { operations, link } = this;
    const isInScript = error.cause.message.includes('user_script');
    this.batcher.fail(operations, isInScript ? this.#explain(operations[0]!, error.cause) : error, link);
  }

  #explain({ name }: Operation, cause: Error): Error {
    const { keys } = this.batcher.client;
    const { message, transient } = refusal(cause);
    const foreign = /foreign (key|counter)/.exec(message)?.[1];
    if (!foreign) return new StoreError(message, cause, transient, true);
    const key = quote(foreign === 'key' ? keys.lock(name) : `${keys.helperPrefix(this.slot)}token`);
    const problem = `cannot use the key ${key}, which holds other data and was left alone.`;
    return new LockUsageError(name, `${problem} Choose another name or prefix.`);
  }
}

/** Each value costs Redis a third of a command, so what neighbours have in common is sent once. */
function groupsOf(operations: Operation[]): string {
  const groups: [verb: string, firsts: string[], others: string[]][] = [];
  for (const { verb, first, others } of operations) {
    const last = groups.at(-1);
    const isAlike = last?.[0] === verb && last[2].length === others.length;
    if (isAlike && last[2].every((value, index) => value === others[index])) last[1].push(first);
    else groups.push([verb, [first], others]);
  }
  return JSON.stringify(groups);
}
