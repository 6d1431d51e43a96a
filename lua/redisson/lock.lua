-- What Redisson keeps beside a lock's hash. Replaces lock_at.

-- include lib/lock
-- include lib/sender

-- The lock of the operation that is running.
local current_lock

local plain_lock_at = lock_at
function lock_at(at)
  local lock = plain_lock_at(at)
  local operations = math.floor(#KEYS / 8)
  lock.java_queue, lock.java_deadlines, lock.java_token, lock.readers_timeout = unpack(KEYS, at + 4 * operations, at + 4 * operations + 3)
  current_lock = lock
  return lock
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
