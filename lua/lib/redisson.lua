-- Sharing a lock with Java's Redisson, whose waiters are not in our queue: they listen on one channel
-- per lock, and race for the key when it says 0.

local redisson = {}

local YIELD_MS = 50

local function redisson_channel(lock)
  return 'redisson_lock__channel:' .. (string.find(lock.key, '{', 1, true) and lock.key or '{' .. lock.key .. '}')
end

-- Our clients subscribe to a second channel beside Redisson's, so the difference counts Java's.
local function java_waits(channel, command)
  return subscribers(command, channel) > subscribers(command, channel .. ':baton')
end

-- Called when one of our holds has left the lock free. Handing it straight on would starve Java's
-- waiters, so it stays free for a moment when there are any.
function redisson.offer(lock)
  local channel = redisson_channel(lock)
  if java_waits(channel, 'NUMSUB') or request.cluster and java_waits(channel, 'SHARDNUMSUB') then
    call('HSET', lock.state, 'yield', now_ms() + YIELD_MS)
    call('PEXPIRE', lock.state, call('EXISTS', lock.queue) == 1 and WAITER_TTL_MS or YIELD_MS)
  end
  -- Java reads 00 as 0. Our clients tell the two apart, and answer only Java's.
  redis.pcall('PUBLISH', channel, '00')
  if request.cluster then
    redis.pcall('SPUBLISH', channel, '00')
  end
end

-- Milliseconds for which a free lock is still left to Java, if any.
function redisson.yield_left(lock)
  local left = request.redisson and not lock.mode and (call('HGET', lock.state, 'yield') or 0) - now_ms()
  return left and left > 0 and left
end

function redisson.end_yield(lock)
  if request.redisson then
    call('HDEL', lock.state, 'yield')
  end
end
