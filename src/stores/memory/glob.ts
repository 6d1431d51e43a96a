// One byte of a Redis pattern: a star, an escape, a class, or anything else.
const PARTS = /\*+|\\(.)|\[(\^?)((?:\\.|[^\]]-.|[^\]])*)\]?|./gs;

const bytesOf = (text: string): string => Buffer.from(text).toString('latin1');

function matcherOf([part, escaped, negated, members]: RegExpMatchArray): ((byte: string) => boolean) | '*' {
  if (part.startsWith('*')) return '*';
  if (part === '?') return () => true;
  if (members === undefined) return (byte) => byte === (escaped ?? part);
  const ranges = [...members.matchAll(/\\(.)|(.)-(.)|./gs)].map(([one, itsEscaped, from, to]) =>
    [from ?? itsEscaped ?? one, to ?? itsEscaped ?? one].sort(),
  );
  return (byte) => ranges.some(([from, to]) => from! <= byte && byte <= to!) !== Boolean(negated);
}

/** Tests names as the MATCH of Redis's SCAN does, which the glob libraries, made for paths, do not. */
export function globMatcher(pattern: string): (name: string) => boolean {
  const matchers = [...bytesOf(pattern).matchAll(PARTS)].map(matcherOf);
  return (name) => {
    const bytes = bytesOf(name);
    // reached[i]: the pattern so far can match the first i bytes.
    let reached = Array.from({ length: bytes.length + 1 }, (_, i) => i === 0);
    for (const matcher of matchers) {
      const before = reached;
      const first = before.indexOf(true);
      if (first < 0) return false;
      reached = before.map((_, i) =>
        matcher === '*' ? i >= first : i > 0 && before[i - 1]! && matcher(bytes[i - 1]!),
      );
    }
    return reached[bytes.length]!;
  };
}
