// The operations of lua/: what each sends, and what its result means.
import { kindConflict, type Mode } from '../../modes';
import type { MemberAnswer, MemberIfBusy, MemberTicket } from '../member';
import { HEARTBEAT_MS, StoreError } from '../store';
import type { Busy, Release, Renewal, Reply, Ticket } from '../store';
import type { Batch } from './batch';
import type { Batcher } from './batcher';
import { failure } from './failures';
import { recovering } from './grace';
import type { SCRIPTS } from './lua-source';
import { decodeBusy, decodeMode, encodeMode } from './wire';

type Answer = Reply<MemberAnswer>;

export interface Operation {
  /** The lock's name, the operation's, and that of the script which runs it when it travels alone. */
  readonly name: string;
  readonly verb: string;
  readonly script: keyof typeof SCRIPTS;
  /** Its arguments. */
  readonly first: string;
  readonly others: string[];
  /** Whether it may grant or renew, which replicas must confirm. */
  readonly claims: boolean;
  succeed(result: never, batch: Batch): void;
  fail(error: Error): void;
}

export function acquire(batcher: Batcher, ticket: MemberTicket, ifBusy: MemberIfBusy, reply: Answer): void {
  const { client } = batcher;
  const { id: first, name, mode, leaseMs, rank, holding, proposal } = ticket;
  const verb = 'acquire';
  const how = ifBusy === 'fail' || ifBusy === 'report' ? ifBusy : '';
  const others = [`${leaseMs}`, client.identityOf(ticket)];
  // Each argument costs Redis time, so those that the common ticket lacks are left off.
  const hasMore = how || rank || holding || proposal;
  if (hasMore || mode.kind !== 'exclusive') others.push(encodeMode(mode));
  if (hasMore) others.push(how, rank ?? '', holding ? JSON.stringify(holding) : '');
  if (proposal) others.push(`${proposal}`);

  const fail = (error: Error): void => {
    if (error instanceof StoreError && error.mayRun) client.acquireUnanswered(ticket);
    reply.reject(error);
  };
  const succeed = (result: string, { sentAt, confirmed, graceMs, link }: Batch): void => {
    const token = Number(result);
    // The rejected wait releases its ticket, so a grant made here does not leak.
    if (link!.eviction.refusal) return reply.reject(link!.eviction.refusal);
    // A waiter asks again at once, on a new connection.
    if (confirmed instanceof StoreError && (token || rank)) return fail(confirmed);
    const standing = confirmed ? 'full' : 'unconfirmed';
    const expiresAt = sentAt + leaseMs;
    if (token) return reply.resolve({ type: 'granted', token, turns: 1, expiresAt, standing });
    const [type, detail = '', epoch, newRank, holderId] = result.split(' ');
    if (type === 'kind') return reply.reject(kindConflict(name, decodeMode(detail), mode));
    if (how !== 'fail') client.waiting(name, sentAt);
    // What the server holds during a grace may be out of date, so nobody is told that the lock is busy.
    if (how === 'fail' && graceMs > 0) reply.reject(recovering(graceMs));
    else if (type === 'busy') reply.resolve(decodeBusy(name, result));
    else reply.resolve({ type: 'queued', rank: newRank || rank, epoch, wakeMs: Number(detail), holderId });
  };
  // A queued waiter's request rarely finds a grant, so it skips WAIT. A renewal confirms such a grant afterwards.
  const asked: Operation = { name, verb, script: verb, first, others, claims: !rank, succeed, fail };
  batcher.add(ifBusy === 'heartbeat' ? heartbeatFor(batcher, asked, mode) : asked);
}

/**
 * A cheap form of a waiter's repeated acquire. If it does not apply, as for any semaphore, the full acquire
 * follows.
 */
function heartbeatFor(batcher: Batcher, asked: Operation, { kind }: Mode): Operation {
  const { name, first: id } = asked;
  batcher.beating.add(id);
  const succeed = (result: string, batch: Batch): void => {
    // If a release has overtaken it, an acquire would bring the ticket back.
    if (!batcher.beating.delete(id)) asked.succeed(`queued ${HEARTBEAT_MS}` as never, batch);
    else if (result === 'ask') batcher.add(asked);
    else asked.succeed(result as never, batch);
  };
  const fail = (error: Error): void => (batcher.beating.delete(id), asked.fail(error));
  const first = kind === 'permits' ? '' : id;
  return { name, verb: 'heartbeat', script: 'batch', first, others: [], claims: false, succeed, fail };
}

/**
 * For each hold, the end of the grace in which it was written back. Once per grace, so that a later DEL is not
 * undone.
 */
const reclaimedIn = new WeakMap<Ticket, number>();

export function renew(batcher: Batcher, ticket: Ticket, renewal: Renewal, reply: Reply<boolean>): void {
  const { id, name, mode } = ticket;
  const { token, leaseMs, count, adopt, writeBackMs } = renewal;
  const first = `${id} ${token} ${encodeMode(mode)} ${batcher.client.identityOf(ticket)}`;
  const others = [`${leaseMs}`, `${count}`];
  if (adopt || mode.kind !== 'exclusive') others.push(encodeMode(mode), adopt ? 'adopt' : '');
  const script = others.length === 2 ? 'renew' : 'batch';
  const claims = leaseMs > 0;

  const fail = (error: Error): void => reply.reject(error);
  const answer = (result: string, { confirmed }: Batch): void => {
    if (result === 'gone' || !claims || confirmed === true) reply.resolve(result === 'held');
    else fail(confirmed || failure(new Error('a replica joined during the renewal'), true));
  };
  const succeed = (result: string, batch: Batch): void => {
    const { grace } = batch.link!;
    if (result === 'ask') return batcher.add({ ...operation, script: 'batch' });
    const leftMs = batch.graceMs > 0 && writeBackMs?.();
    if (!leftMs || reclaimedIn.get(ticket) === grace.endsAt) return answer(result, batch);
    // Also if the hold is there, since old data may have it with an earlier deadline.
    batcher.add({
      name,
      verb: 'reclaim',
      script: 'manage',
      first,
      others: [`${Math.max(leaseMs, leftMs)}`, `${count}`, ...(ticket.formerId ? [ticket.formerId] : [])],
      claims: true,
      succeed: (result: string, batch) => (reclaimedIn.set(ticket, grace.endsAt), answer(result, batch)),
      // Like an acquire, it may yet arrive after the release.
      fail: (error) => (batcher.client.acquireUnanswered(ticket), fail(error)),
    });
  };
  const operation: Operation = { name, verb: 'renew', script, first, others, claims, succeed, fail };
  batcher.add(operation);
}

/** A hold that the server has forgotten was alone, unless a client that knew nothing of the grace has got in. */
function wasAlone({ name, mode }: Ticket, { token }: Release, busy: string): boolean {
  if (token === undefined) return false;
  const { holder } = decodeBusy(name, busy);
  const isLater = holder !== undefined && (holder.token ?? Infinity) > token;
  return !isLater || (holder.mode === mode.kind && mode.kind !== 'exclusive');
}

export function release(batcher: Batcher, ticket: Ticket, how: Release, reply: Reply<true | Busy>): void {
  const { id, name, mode } = ticket;
  const { identityOf } = batcher.client;
  if (batcher.beating.size > 0) batcher.beating.delete(id);
  // The shortcut cannot keep a name taken for `once`.
  const isPlain = how.token !== undefined && mode.kind === 'exclusive' && !how.keepMs;
  const first = isPlain ? `${id} ${how.token} x ${identityOf(ticket)}` : id;
  const others = how.keepMs ? [`${how.keepMs}`] : [];
  const succeed = (result: string, { graceMs }: Batch): void => {
    const held = result === 'released' || (graceMs > 0 && wasAlone(ticket, how, result));
    if (held && how.keepMs) batcher.client.kept(ticket, how);
    reply.resolve(
      held || { ...decodeBusy(name, result), outage: graceMs > 0 ? recovering(graceMs) : undefined },
    );
  };
  const fail = (error: Error): void => reply.reject(error);
  batcher.add({ name, verb: 'release', script: 'release', first, others, claims: false, succeed, fail });
}

export function move(batcher: Batcher, fromId: string, to: Ticket, token: number): Promise<boolean> {
  const first = `${to.id} ${token} ${encodeMode(to.mode)} ${batcher.client.identityOf(to)}`;
  const others = [fromId, `${to.leaseMs}`, to.exported ? 'export' : 'resume'];
  return new Promise((resolve, reject) => {
    // Like an acquire, it may yet arrive after the release.
    const fail = (error: Error): void => (batcher.client.acquireUnanswered(to), reject(error));
    const succeed = (result: string, { confirmed, graceMs }: Batch): void => {
      if (result === 'recovering') reject(recovering(graceMs));
      else if (result === 'gone' || confirmed === true) resolve(result === 'held');
      else reject(confirmed || failure(new Error('a replica joined during the request'), true));
    };
    batcher.add({
      name: to.name,
      verb: 'move',
      script: 'manage',
      first,
      others,
      claims: true,
      succeed,
      fail,
    });
  });
}

/** An operation without a ticket, whose result is passed on as it is. */
export function query<T>(batcher: Batcher, name: string, verb: string, ...args: string[]): Promise<T> {
  const [first = '', ...others] = args;
  const operation = { name, verb, script: 'manage', first, others, claims: false } as const;
  return new Promise((succeed, fail) => batcher.add({ ...operation, succeed, fail }));
}
