import type { Section } from '../ownership/section';
import { printable, quote } from '../printable';
import type { LockEmitter } from './emitter';

const SHOWN_SOURCE = 80;

function describe(caller: Section['caller']): string {
  if (typeof caller === 'string') return caller;
  const source = String(caller).replace(/\s+/g, ' ');
  const start = source.length > SHOWN_SOURCE ? `${source.slice(0, SHOWN_SOURCE)}...` : source;
  return `\`${printable(caller.name || start)}\``;
}

/**
 * Warns of nested calls that were still running when their holder's body ended. That is the only sign of an
 * unrelated caller that a shared queue has started in the holder's async context. Call it before leaving them.
 */
export function warnOfUnawaited(events: LockEmitter, sections: readonly Section[]): void {
  // Readers may overlap.
  const section = sections.find(({ mode, runningChild }) => runningChild && mode.kind !== 'shared');
  if (!section) return;
  const calls = `${describe(section.caller)} ended while ${describe(section.runningChild!.caller)}`;
  if (!events.warnOnce.isNew('REENTRY_NOT_AWAITED', calls)) return;
  const { name } = section.owner;
  events.warn(
    'REENTRY_NOT_AWAITED',
    `Under lock ${quote(name)}, ${calls} was still inside as its re-entry, so the two may have run at once. ` +
      'Await the inner call. If it is unrelated work that a shared queue or pool started here, give it { reentrant: false }.',
    name,
  );
}
