// Events and diagnostics channels.
import { AsyncResource } from 'node:async_hooks';
import { channel } from 'node:diagnostics_channel';
import type { HoldMessage, WaitMessage } from '../events';
import type { Wanted } from '../leasing/manager';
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
  #grantedAt = 0;

  constructor(
    private readonly to: { events: LockEmitter; handles: HandleWatch },
    private readonly wanted: Wanted,
    private readonly calledAt: number,
  ) {}

  queued(): void {
    const { name, mode } = this.wanted;
    if (this.to.events.listenerCount('waiting') > 0)
      this.to.events.emit('waiting', { name, mode: mode.kind });
  }

  acquired(token: number): void {
    const { name, mode } = this.wanted;
    this.#grantedAt = performance.now();
    if (this.to.events.listenerCount('acquired') > 0)
      this.to.events.emit('acquired', {
        name,
        mode: mode.kind,
        token,
        waitMs: this.#grantedAt - this.calledAt,
      });
    this.waitEnded('acquired');
  }

  waitEnded(outcome: WaitMessage['outcome'], error?: unknown): void {
    if (!waitChannel.hasSubscribers) return;
    const { name, mode } = this.wanted;
    const times = { startTime: this.calledAt, durationMs: performance.now() - this.calledAt };
    const message: WaitMessage = {
      name,
      mode: mode.kind,
      ...times,
      outcome,
      ...(outcome === 'failed' && { error }),
    };
    this.#asCaller(() => waitChannel.publish(message));
  }

  ended(owner: Owner): void {
    const { events, handles } = this.to;
    const { name, token, lost: error } = owner;
    if (owner.handles > 0) handles.forget(owner);
    const outcome = error ? 'lost' : 'released';
    if (events.listenerCount(outcome) === 0 && !holdChannel.hasSubscribers) return;

    const hold = { name, mode: this.wanted.mode.kind, token };
    const times = { waitMs: this.#grantedAt - this.calledAt, holdMs: performance.now() - this.#grantedAt };
    if (error) events.emit('lost', { ...hold, ...times, error });
    else events.emit('released', { ...hold, ...times, ...(owner.lease.isExported && { exported: true }) });
    const message: HoldMessage = {
      ...hold,
      startTime: this.#grantedAt,
      durationMs: times.holdMs,
      outcome,
      error,
    };
    this.#asCaller(() => holdChannel.publish(message));
  }

  #asCaller(publish: () => void): void {
    if (this.#caller) this.#caller.runInAsyncScope(runDetached, undefined, publish);
    else runDetached(publish);
  }
}
