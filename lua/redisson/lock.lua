-- What Redisson keeps beside a lock's hash.

-- include lib/sender

-- Four more keys for each operation follow ours.
local function add_java_keys(lock, at)
  local first = at + 4 * math.floor(#KEYS / 8)
  lock.java_queue, lock.java_deadlines, lock.java_token, lock.readers_timeout = unpack(KEYS, first, first + 3)
end

local LOCK_CHANNEL, READ_WRITE_CHANNEL = 'redisson_lock__channel:', 'redisson_rwlock:'

local function channel_of(kind, lock)
  return kind .. (string.find(lock.key, '{', 1, true) and lock.key or '{' .. lock.key .. '}')
end

-- In Cluster, Redisson listens on sharded channels where the server has them.
local function tell_java(channel, message)
  redis.pcall('PUBLISH', channel, message)
  if sender.cluster then
    redis.pcall('SPUBLISH', channel, message)
  end
end
