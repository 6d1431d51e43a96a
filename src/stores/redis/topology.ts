import type { StoreError } from '../store';
import type { Link } from './link';

/** Which server has which slot. */
export interface Topology {
  /** `undefined` until `discover` has found it. */
  link(slot: number): Link | undefined;
  /** One for each primary. */
  links(): Link[];
  discover(): Promise<void>;
  /** A request failed, so the map may be out of date. */
  doubt(): void;
  /** Why no lock may be taken at the moment. */
  objection?(): StoreError | undefined;
  close(): void;
}
