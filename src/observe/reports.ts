// Events and diagnostics channels.
import { AsyncResource } from 'node:async_hooks';
import { channel, type Channel } from 'node:diagnostics_channel';
import type { HoldMessage, LockEvent, WaitMessage } from '../events';
import type { Member } from '../leasing/manager';
import { runDetached } from '../ownership/context';
import type { Owner } from '../ownership/owner';
import type { LockEmitter } from './emitter';
import type { HandleWatch } from './handle-watch';

const waitChannel = channel('redis-baton:wait');
const holdChannel = channel('redis-baton:hold');

/** Reports each step of one outermost hold, from the call to its end. */
export class Report {
  /** Waits and holds end on a reply or a timer, but are published in their caller's context. */
  readonly #caller =
    (waitChannel.hasSubscribers || holdChannel.hasSubscribers) && new AsyncResource('redis-baton');
  readonly #lock: LockEvent;
  #grantedAt = 0;

  constructor(
    private readonly to: { events: LockEmitter; handles: HandleWatch },
    { name, mode }: Member,
    private readonly calledAt: number,
  ) {
    this.#lock = { name, mode: mode.kind };
  }

  queued(): void {
    this.to.events.emit('waiting', { ...this.#lock });
  }

  acquired(token: number): void {
    this.#grantedAt = performance.now();
    if (this.to.events.listenerCount('acquired') > 0)
      this.to.events.emit('acquired', { ...this.#lock, token, waitMs: this.#grantedAt - this.calledAt });
    this.waitEnded('acquired');
  }

  waitEnded(outcome: WaitMessage['outcome'], error?: unknown): void {
    if (!waitChannel.hasSubscribers) return;
    const times = { startTime: this.calledAt, durationMs: performance.now() - this.calledAt };
    this.#publish(waitChannel, { ...this.#lock, ...times, outcome, ...(outcome === 'failed' && { error }) });
  }

  ended(owner: Owner): void {
    const { events, handles } = this.to;
    const { token, lost: error } = owner;
    if (owner.handles > 0) handles.forget(owner);
    const outcome = error ? 'lost' : 'released';
    if (events.listenerCount(outcome) === 0 && !holdChannel.hasSubscribers) return;

    const hold = { ...this.#lock, token };
    const times = { waitMs: this.#grantedAt - this.calledAt, holdMs: performance.now() - this.#grantedAt };
    if (error) events.emit('lost', { ...hold, ...times, error });
    else events.emit('released', { ...hold, ...times, ...(owner.lease.isExported && { exported: true }) });
    this.#publish(holdChannel, {
      ...hold,
      startTime: this.#grantedAt,
      durationMs: times.holdMs,
      outcome,
      error,
    });
  }

  #publish(to: Channel, message: WaitMessage | HoldMessage): void {
    const publish = (): void => to.publish(message);
    if (this.#caller) this.#caller.runInAsyncScope(runDetached, undefined, publish);
    else runDetached(publish);
  }
}
