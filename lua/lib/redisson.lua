-- Sharing a lock with Java's Redisson, whose waiters are not in our queue: they listen on one channel
-- per lock, and race for the key when it says 0.

local redisson = {}

local YIELD_MS = 50

local function redisson_channel(lock)
  return 'redisson_lock__channel:' .. (string.find(lock.key, '{', 1, true) and lock.key or '{' .. lock.key .. '}')
end

-- Our clients subscribe to a second channel beside Redisson's, so the difference counts Java's.
local function java_subscribes(command, channel)
  return subscribers(command, channel) > subscribers(command, '~baton:' .. channel)
end

local function java_waits(lock)
  local channel = redisson_channel(lock)
  return java_subscribes('NUMSUB', channel) or request.cluster and java_subscribes('SHARDNUMSUB', channel)
end

-- Called when one of our holds has left the lock free. Handing it straight on would starve Java's
-- waiters, so it stays free for a moment when there are any.
function redisson.offer(lock)
  if java_waits(lock) then
    call('HSET', lock.state, 'yield', now_ms() + YIELD_MS)
    call('PEXPIRE', lock.state, call('EXISTS', lock.queue) == 1 and WAITER_TTL_MS or YIELD_MS)
  end
  -- Java reads 00 as 0. Our clients tell the two apart, and answer only Java's.
  redis.pcall('PUBLISH', redisson_channel(lock), '00')
  if request.cluster then
    redis.pcall('SPUBLISH', redisson_channel(lock), '00')
  end
end

-- Milliseconds for which nobody of ours is admitted because it is Java's turn, if any.
function redisson.yield_left(lock)
  if not request.redisson or lock.mode == 'x' then
    return false
  end
  -- Shares that keep overlapping would never leave the lock free.
  local left = lock.mode and HEARTBEAT_MS or (call('HGET', lock.state, 'yield') or 0) - now_ms()
  return left > 0 and java_waits(lock) and left
end

function redisson.end_yield(lock)
  if request.redisson then
    call('HDEL', lock.state, 'yield')
  end
end
