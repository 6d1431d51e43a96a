import { Redis } from 'ioredis';

// ioredis takes any text for a host name. With a stray `/`, `?` or `#` that is a part of the password.
const REDIS_URL = /^rediss?:\/\/[^/?#]+(\/\d*)?(\?[^@]*)?$/;

function isRedisUrl(url: string): boolean {
  try {
    decodeURIComponent(url);
    return REDIS_URL.test(url) && new URL(url).host !== '';
  } catch {
    return false;
  }
}

/** A client that has not connected, for a URL, a `host:port` or the path of a socket. */
export function clientForUrl(option: string, text: string): Redis {
  const url = /^(\/|\w+:\/\/)/.test(text) ? text : `redis://${text}`;
  if (url.startsWith('/') || isRedisUrl(url)) return new Redis(url, { lazyConnect: true });
  // The URL is not shown, since it may hold a password.
  throw new TypeError(
    `${option} is not a Redis URL. Write redis://[user:password@]host[:port][/db], or rediss:// for TLS, ` +
      'with special characters in the password percent-encoded.',
  );
}
