import type { LatchState } from '../state';
import type { LatchWaitOptions } from './options';

/** Lets callers in any process wait until a count has come down to zero. A latch that was never set is at zero. */
export interface CountDownLatch {
  readonly name: string;
  /** Sets the count if the latch is at zero. Gives false, and changes nothing, if it is still counting. */
  trySetCount(count: number): Promise<boolean>;
  /** Takes one off the count, and at zero lets all waiters go on. Does nothing to a latch that is at zero. */
  countDown(): Promise<void>;
  getCount(): Promise<number>;
  /**
   * Resolves when the count reaches zero, even if a new one is set at once. Rejects with a `LockTimeoutError`
   * after `waitMs`, and with a `LockLostError` if the latch is deleted or Redis forgets it.
   */
  wait(options?: LatchWaitOptions): Promise<void>;
  /** Writes nothing. */
  inspect(): Promise<LatchState>;
  /** Removes a latch that will never reach zero; its waiters reject. Gives false if it was at zero. */
  delete(): Promise<boolean>;
}
