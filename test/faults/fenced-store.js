// Counters on a Redis of their own, which refuses a token below the highest that it has seen for the name.
// Reads raise that mark too: otherwise a stale holder could write between its successor's read and write.
const ACCESS = `
  if tonumber(ARGV[1]) < tonumber(redis.call('HGET', KEYS[1], 'token') or 0) then return false end
  redis.call('HSET', KEYS[1], 'token', ARGV[1])
  if ARGV[2] then redis.call('HSET', KEYS[1], 'value', ARGV[2]) end
  return tonumber(redis.call('HGET', KEYS[1], 'value') or 0)`;

function fencedStore(redis) {
  redis.defineCommand('access', { numberOfKeys: 1, lua: ACCESS });
  return {
    /** Reads, adds one and writes. Gives the value written, or null if it was refused. */
    async increment(name, token) {
      const value = await redis.access(name, token);
      return value === null ? null : redis.access(name, token, value + 1);
    },
    valueOf: async (name) => Number(await redis.hget(name, 'value')),
  };
}

module.exports = { fencedStore };
