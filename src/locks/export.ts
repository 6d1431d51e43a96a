// Holds that cross processes. An export moves the hold to an id that is a hash of the secret text. A resume moves it on
// to a new ticket, so a second resume finds nothing.
import { createHash, randomBytes } from 'node:crypto';
import type { ResumeOptions } from '../api/options';
import { LockUsageError } from '../errors';
import type { Member } from '../leasing/manager';
import { EXCLUSIVE, permitsOf, SHARED } from '../modes';
import { Report } from '../observe/reports';
import { checkName, checkText } from '../options';
import { currentContext } from '../ownership/context';
import { abandon, settleAll } from '../ownership/leaving';
import { Owner } from '../ownership/owner';
import { Section } from '../ownership/section';
import type { ModeKind } from '../state';
import type { Ticket } from '../stores/store';
import type { Runtime } from './call';

const FORMAT = 'baton1';
const SECRET_BYTES = 18;
// Enough for the largest multi-lock, with names that JSON has to escape.
const MAX_TEXT_BYTES = 10_000_000;

/** One member of an exported hold. */
type Entry = [
  name: string,
  token: number,
  kind: ModeKind,
  weight: number,
  capacity: number,
  isWriter: boolean,
];

const digest = (text: string): string => createHash('sha256').update(text).digest('base64url').slice(0, 24);

/** A hash, because anybody can see ids through `inspect` and the text must stay secret. */
const idOf = (text: string): string => `${digest(text)}:0.exported`;

function encode(entries: Entry[]): string {
  const members = Buffer.from(JSON.stringify(entries)).toString('base64url');
  const body = `${FORMAT}.${randomBytes(SECRET_BYTES).toString('base64url')}.${members}`;
  return `${body}.${digest(body)}`;
}

/** The last part is a checksum, so that a damaged text is not mistaken for a lost lock. */
function decode(text: string): (Member & { token: number })[] {
  const [format, secret, members = ''] = text.split('.', 3);
  const body = `${format}.${secret}.${members}`;
  let cause: unknown;
  try {
    if (format === FORMAT && text === `${body}.${digest(body)}`) {
      const entries: Entry[] = JSON.parse(Buffer.from(members, 'base64url').toString());
      const decoded = entries.map(([name, token, kind, weight, capacity, isWriter]) => ({
        name: checkName(name),
        token,
        mode: kind === 'permits' ? permitsOf(weight, capacity) : kind === 'shared' ? SHARED : EXCLUSIVE,
        side: isWriter ? kind : undefined,
      }));
      if (decoded.length > 0) return decoded;
    }
  } catch (error) {
    cause = error;
  }
  // The text is a secret, so it stays out of the message.
  throw new TypeError('resume needs the text that export() gave, whole and unchanged. This is not one.', {
    cause,
  });
}

export function checkExportable(sections: readonly Section[]): void {
  for (const { owner, parent, hasReentries } of sections) {
    if (!parent && !hasReentries) continue;
    const problem = parent
      ? 'by a handle that re-entered it, or was taken inside holdUntilEnd. Take it outside those, with acquire().'
      : 'while a run() or another re-entry is inside it. Await those first.';
    throw new LockUsageError(owner.name, `cannot be exported ${problem}`);
  }
}

/** Exports all members, or else releases them all: without the text, nobody else could. */
export async function exportSections(
  { leases }: Runtime,
  sections: readonly Section[],
  leaseMs: number,
): Promise<string> {
  const text = encode(
    sections.map(({ owner, mode }) => [
      owner.name,
      owner.token,
      mode.kind,
      mode.weight,
      mode.capacity,
      leases.isWriter(owner.lease.ticket),
    ]),
  );
  const id = idOf(text);
  const targets = sections.map(({ owner, mode }): Ticket => ({
    id,
    name: owner.name,
    mode,
    leaseMs,
    exported: true,
  }));
  for (const section of sections) section.open = false;
  try {
    await settleAll(sections.map(({ owner }, i) => owner.lease.export(targets[i]!)));
  } catch (error) {
    await leases.discard([...sections.map(({ owner }) => owner.lease.ticket), ...targets]);
    throw error;
  }
  return text;
}

export async function resumeSections(
  runtime: Runtime,
  text: string,
  { leaseMs, label, maxHoldMs = runtime.defaults.maxHoldMs }: ResumeOptions,
): Promise<Section[]> {
  const { leases } = runtime;
  const members = decode(checkText('The text of an exported hold', text, 1, MAX_TEXT_BYTES));
  if (currentContext()?.keeper?.running) {
    const problem = 'cannot be resumed inside holdUntilEnd. Resume it before, and release it afterwards.';
    throw new LockUsageError(members[0]!.name, problem);
  }
  const id = idOf(text);
  const calledAt = performance.now();
  const sections: Section[] = [];
  const resume = async (index: number): Promise<void> => {
    const member = members[index]!;
    const report = new Report(runtime, member, calledAt);
    const lease = await leases.resume(member, id, member.token, { leaseMs, label });
    const owner = new Owner(leases, lease, member.token, true, report);
    owner.limit(maxHoldMs);
    sections[index] = Section.outermost(owner, member.mode, label ?? 'resume()', true);
    report.acquired(member.token);
  };
  // The first member goes alone, so that two callers with the same text cannot each get some of the members.
  await resume(0);
  try {
    await settleAll(members.slice(1).map((_, i) => resume(i + 1)));
  } catch (error) {
    await abandon(sections.filter(Boolean));
    throw error;
  }
  return sections;
}
