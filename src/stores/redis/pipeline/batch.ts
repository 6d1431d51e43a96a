import { LockUsageError } from '../../../errors';
import { quote } from '../../../printable';
import { isTransient, mayHaveRun, StoreError } from '../../store';
import { refusal } from '../connection/failures';
import type { Keys } from '../protocol/keys';
import type { Operation, Outcome } from '../protocol/operation';
import { SCRIPTS, type Script } from '../protocol/scripts';
import type { WireNotice } from '../protocol/wire';
import type { Precautions } from '../safety/guard';
import type { Settings } from '../settings';
import type { PrimaryClient, ScriptCall, ScriptRun } from '../topology/primary-client';
import type { Topology } from '../topology/topology';

/** The store that batches speak for. */
export interface BatchHost extends Settings {
  readonly dialect?: { script: Script; keysOf(keys: Keys, operation: Operation, slot: number): string[] };
  readonly topology: Topology;
  send(operation: Operation): void;
  replied(notices: WireNotice[] | undefined, queueGrantsStand: boolean): void;
}

/** Operations on one slot that one run of a script carries out. */
export class Batch implements ScriptRun {
  readonly operations: Operation[] = [];
  primary: PrimaryClient | undefined;

  constructor(
    private readonly host: BatchHost,
    readonly slot: number,
    readonly isHeartbeat: boolean,
  ) {}

  encode(now: number, hasReconnected: boolean, precautions: Precautions): ScriptCall {
    const { id, keys, dialect } = this.host;
    const { operations, slot } = this;
    const { name, script: alone, first, others } = operations[0]!;
    const isGeneral =
      dialect || precautions.args.length > 0 || operations.some(({ script }) => script === 'general');
    const script = isGeneral ? 'general' : operations.length > 1 ? 'batch' : alone;
    if (script === 'renew') return [SCRIPTS.renew, [keys.lock(name)], [first, ...others]];

    const declared = keys.declare(slot, operations);
    if (dialect) declared.push(...operations.flatMap((operation) => dialect.keysOf(keys, operation, slot)));
    declared.push(...precautions.keys);
    const sender = `${now} ${+hasReconnected}${+keys.cluster} ${id} ${keys.channelPrefix}`;
    const args = isGeneral || script === 'batch' ? [groupsOf(operations)] : [first, ...others];
    return [dialect?.script ?? SCRIPTS[script], declared, [sender, ...args, ...precautions.args]];
  }

  succeed(reply: string, outcome: Outcome): void {
    // The script for one renewal knows only the plainest case.
    if (reply === 'ask') return this.host.send({ ...this.operations[0]!, script: 'batch' });
    type Parsed = [results: (string | { failed?: string })[], notices?: WireNotice[]];
    const parsed: Parsed = reply.startsWith('[') ? JSON.parse(reply) : [[reply]];
    this.operations.forEach((operation, index) => {
      const result = parsed[0][index];
      const failed = typeof result === 'object' && result.failed;
      if (failed) this.#fail([operation], this.#explain(operation, new Error(failed)));
      else operation.succeed(result as never, outcome);
    });
    this.host.replied(parsed[1], outcome.queueGrantsStand);
  }

  fail(error: StoreError): void {
    // A script for a single operation does not catch errors, so its failure comes as an error reply.
    const isInScript = error.cause.message.includes('user_script');
    this.#fail(this.operations, isInScript ? this.#explain(this.operations[0]!, error.cause) : error);
  }

  #fail(operations: Operation[], error: Error): void {
    if (isTransient(error)) {
      this.primary?.leaveIfDemoted(error);
      this.host.topology.doubt();
    }
    for (const operation of operations) operation.fail(error);
    // The notices in the reply are gone.
    if (mayHaveRun(error)) for (const { name } of operations) this.host.listener.wake(name, 0);
  }

  #explain({ name }: Operation, cause: Error): Error {
    const { keys } = this.host;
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
