import { Node, Yallist } from 'yallist';
import { HEARTBEAT_MS, type Queued } from '../stores/store';
import { backgroundTimeout } from '../timers';
import type { Wait } from './wait';

/** This client's queued waits for one lock, in order. The first speaks for all. */
export class Line {
  readonly #waits = new Yallist<Wait>();
  #epoch: string | undefined;
  #timer: NodeJS.Timeout | undefined;
  #wakeAt = Infinity;

  get head(): Wait | undefined {
    return this.#waits.head?.value;
  }

  join(wait: Wait): Node<Wait> {
    const place = new Node(wait);
    this.#waits.pushNode(place);
    return place;
  }

  leave(place: Node<Wait>): void {
    this.#waits.removeNode(place);
    if (this.#waits.length === 0) clearTimeout(this.#timer);
  }

  /** Takes in the store's answer to one of the waits. */
  hear({ epoch, wakeMs }: Queued): void {
    if (epoch !== this.#epoch) {
      this.#epoch = epoch;
      // The store took this client for dead, and may have dropped its tickets. Asking puts them back.
      for (const wait of this.#waits.toArray() as Wait[]) if (wait.epoch !== epoch) wait.ask();
    }
    this.wake(wakeMs);
  }

  /** Has the first wait ask again in `ms`, unless a heartbeat will have learned more by then. */
  wake(ms: number): void {
    if (ms <= 0) return this.head?.ask();
    if (ms >= HEARTBEAT_MS) return;
    const wakeAt = performance.now() + ms;
    if (wakeAt >= this.#wakeAt) return;
    this.#wakeAt = wakeAt;
    clearTimeout(this.#timer);
    // A key is still there in the millisecond in which it expires.
    this.#timer = backgroundTimeout(() => {
      this.#wakeAt = Infinity;
      this.head?.ask();
    }, ms + 1);
  }
}
