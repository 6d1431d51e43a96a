// What a run is asked to do, and what it gives.

export interface Timing {
  warmupMs: number;
  /** The measured time. */
  ms: number;
}

/** Callers.java reads this too. */
export interface Workload extends Timing {
  title: string;
  processes: number;
  /** In each process. */
  callers: number;
  /** Whether all callers want the same lock. Otherwise each has its own. */
  oneName?: boolean;
  body: 'empty' | 'turn' | 'sleep' | 'counter';
  /** How many times a caller takes its lock, each inside the one before; once by default. */
  levels?: number;
  /** How long the `sleep` body lasts. */
  holdMs?: number;
  /** The pause between a caller's holds. */
  restMs?: number;
}

/** Times and counts are for one hold. */
export type Figures = {
  /** Holds a second. */
  throughput: number;
  clientUs: number;
  redisUs: number;
  scriptUs: number;
  scripts: number;
  /** Only where the callers share a name. */
  idleMs?: number;
  longestWaitMs?: number;
};
