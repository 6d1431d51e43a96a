import type { RedisOptions } from 'ioredis';

// Strict, because a password with an unescaped `/`, `?` or `#` would otherwise be read as the host name.
const SERVER_URL = /^(?:redis|valkey)(?<secure>s?):\/\/[^/?#]+(?:\/(?<db>\d*))?(?:\?[^@]*)?$/i;
const SOCKET_URL =
  /^(?:(?:(?:redis|valkey)\+)?unix:(?:\/\/(?<login>[^/?#]*@)?)?)?(?<path>\/[^/][^?]*)(?<query>\?.*)?$/i;
const ON = /^(true|1|yes)$/i;
const OFF = /^(false|0|no)$/i;

function withScheme(text: string): string {
  if (/^\d+$/.test(text)) return `redis://localhost:${text}`;
  return /^[\w+]+:\/\//.test(text) ? text : `redis://${text.replace(/^\/\//, '')}`;
}

function read(text: string): RedisOptions | undefined {
  const socket = SOCKET_URL.exec(text)?.groups;
  const href = socket ? `redis://${socket.login ?? ''}socket${socket.query ?? ''}` : withScheme(text);
  const parts = SERVER_URL.exec(href)?.groups;
  const { hostname, port, username, password, searchParams } = new URL(href);
  const { ssl, tls = ssl, database, db = database, family, ...others } = Object.fromEntries(searchParams);
  const chosenDb = parts?.db || db || '0';
  if (!parts || !hostname || !/^\d+$/.test(chosenDb) || (db && db !== chosenDb)) return undefined;
  if (tls !== undefined && !ON.test(tls) && (parts.secure || !OFF.test(tls))) return undefined;
  return {
    ...others,
    ...(socket
      ? { path: socket.path }
      : { host: hostname.replace(/^\[|\]$/g, ''), port: Number(port || 6379) }),
    ...(username && { username: decodeURIComponent(username) }),
    ...(password && { password: decodeURIComponent(password) }),
    ...(family && { family: Number(family) }),
    ...((parts.secure || ON.test(tls ?? '')) && { tls: {} }),
    db: Number(chosenDb),
  };
}

/**
 * Reads a URL, a `host:port`, a port or the path of a socket. ioredis would take an unknown scheme for a host,
 * ignore `?ssl=true`, and read passwords differently from version to version.
 */
export function readUrl(option: string, text: string): RedisOptions {
  try {
    const options = read(text);
    if (options) return options;
  } catch {
    // Neither this error nor the URL is shown, since they may hold a password.
  }
  throw new TypeError(
    `${option} is not a Redis URL. Write redis://[user:password@]host[:port][/db], rediss:// for TLS or ` +
      'unix:///path for a socket, with special characters in the password percent-encoded.',
  );
}
