import { printable } from '../printable';

const secrets = new Set<string>();

/** Keeps `secret` out of every later message. Parsers and servers both quote what they did not understand. */
export function keepSecret(secret: string | null | undefined): void {
  if (secret) secrets.add(secret);
}

/** Makes one line of a message safe to show. */
export function sanitize(message: string): string {
  for (const secret of secrets) message = message.replaceAll(secret, '***');
  return printable(message);
}

export function complain(message: string): void {
  process.stderr.write(`redis-baton: ${sanitize(message)}\n`);
}

export function printLines(lines: readonly string[]): void {
  process.stdout.write(lines.map((line) => `${printable(line)}\n`).join(''));
}

/** One line. What `printable` escapes, it escapes as JSON does, so the value parses back unchanged. */
export function printJson(value: unknown): void {
  printLines([JSON.stringify(value)]);
}
