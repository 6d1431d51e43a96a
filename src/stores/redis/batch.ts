import { LockUsageError } from '../../errors';
import { quote } from '../../printable';
import { StoreError } from '../store';
import type { Batcher } from './batcher';
import { refusal } from './failures';
import type { Link } from './link';
import { SCRIPTS } from './lua-source';
import type { Operation } from './operations';
import { redissonKeys } from './redisson/names';
import type { WireNotice } from './wire';

/** Operations on one slot that one run of a script carries out. */
export class Batch {
  readonly operations: Operation[] = [];
  script: Operation['script'] = 'batch';
  link: Link | undefined;
  /** `claims`: it may grant or renew, which replicas must confirm. `waits`: it carries a waiter's request. */
  claims = false;
  waits = false;
  /** On the monotonic clock. Every lease that this batch gave began after it. */
  sentAt = 0;
  /** What was left of the server's grace when it was sent. */
  graceMs = 0;
  /** True if the replicas have its writes or none are needed. An error if they did not confirm. */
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

  /** The script that runs it, with its keys and arguments. Called right before that is sent. */
  encode(now: number, reconnected: boolean): [{ source: string; sha: string }, string[], string[]] {
    const { keys, sender, redisson } = this.batcher.client;
    const { operations, slot } = this;
    const { grace, eviction } = this.link!;
    this.sentAt = now;
    this.graceMs = grace.leftMs(now);
    if (this.graceMs > 0 || eviction.needsLedger || redisson) this.script = 'manage';
    const { name, first, others } = operations[0]!;
    if (this.script === 'renew') return [SCRIPTS.renew, [keys.lock(name)], [first, ...others]];

    const prefix = keys.helperPrefix(slot);
    const declared = [`${prefix}token`];
    for (const { name, verb } of operations) {
      const stem = prefix + name;
      if (verb === 'latch')
        declared.push(keys.lock(name), `${stem}:receipts`, `${stem}:waiters`, `${stem}:marker`);
      else declared.push(keys.lock(name), `${stem}:state`, `${stem}:queue`, `${stem}:leases`);
    }
    if (redisson) for (const operation of operations) declared.push(...redissonKeys(keys, operation, slot));
    if (eviction.needsLedger) declared.push(`${prefix}ledger`);
    const args = [`${now} ${+reconnected}${sender}`];
    if (this.script === 'batch' || this.script === 'manage') args.push(groupsOf(operations));
    else args.push(first, ...others);
    if (this.script === 'manage') args.push(`${this.graceMs || ''}`, eviction.needsLedger ? 'ledger' : '');
    return [SCRIPTS[redisson ? 'redisson' : this.script], declared, args];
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
    // A script for a single operation does not catch errors, so its failure comes as an error reply.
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
    const hint = foreign === 'key' ? '; a latch and a lock cannot share a name' : '';
    return new LockUsageError(name, `${problem} Choose another name or prefix${hint}.`);
  }
}

/** Each value costs Redis a third of a command to decode, so neighbours with the same arguments share them. */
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
