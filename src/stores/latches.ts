import type { LatchState } from '../state';

/** Identifies one use of a latch, from setting its count until zero or deletion. Only its store can interpret it. */
export type Round = string | object;

/** Where a latch was seen, and when by the clock there. `server` changes if the store may have lost data. */
export interface Sighting {
  readonly server: string;
  readonly at: number;
}

export interface LatchView extends LatchState {
  readonly round?: Round;
  /** How the round that was asked about has ended, if it has. */
  readonly outcome?: 'zero' | 'deleted' | 'forgotten';
  /** Missing if the store cannot lose data. */
  readonly sighting?: Sighting;
  /** When the latch was last in use, if the store still has a trace of that. */
  readonly tracedAt?: number;
  /** Whether the store has only just restarted or failed over. */
  readonly recovering?: boolean;
}

export type Action = 'set' | 'down' | 'delete';

/** One attempt at a change. However often it is called, the change is made once and the answer is the same. */
export type Change = () => Promise<{ readonly changed: boolean; readonly sighting?: Sighting }>;

/** Where latches are kept. It fails as a `Store` does. */
export interface LatchStore {
  read(name: string): Promise<LatchView>;
  /** Reads, and has the listener's `wake` called if the round ends before the next heartbeat. */
  watch(name: string, round?: Round): Promise<LatchView>;
  /** @param count For `set`. */
  change(name: string, action: Action, count?: number): Change;
}
