-- Sharing a lock with Java's Redisson, whose waiters are not in our queue: they listen on one channel
-- per lock, and race for the key when it says 0. `redisson` is nil unless the sender shares its locks.

-- include lib/token
-- include lib/sender

local redisson
if sender.redisson then
  redisson = {}
  local YIELD_MS = 50

  local function channel_of(lock)
    return 'redisson_lock__channel:' .. (string.find(lock.key, '{', 1, true) and lock.key or '{' .. lock.key .. '}')
  end

  -- Our clients subscribe to a second channel beside Redisson's, so the difference counts Java's.
  local function java_subscribes(command, channel)
    return subscribers(command, channel) > subscribers(command, '~baton:' .. channel)
  end

  local function java_waits(lock)
    local channel = channel_of(lock)
    return java_subscribes('NUMSUB', channel) or sender.cluster and java_subscribes('SHARDNUMSUB', channel)
  end

  -- Called when one of our holds has left the lock free. Handing it straight on would starve Java's
  -- waiters, so it stays free for a moment when there are any.
  function redisson.offer(lock)
    if java_waits(lock) then
      call('HSET', lock.state, 'yield', now() + YIELD_MS)
      call('PEXPIRE', lock.state, call('EXISTS', lock.queue) == 1 and WAITER_TTL_MS or YIELD_MS)
    end
    -- Java reads 00 as 0. Our clients tell the two apart, and answer only Java's.
    redis.pcall('PUBLISH', channel_of(lock), '00')
    if sender.cluster then
      redis.pcall('SPUBLISH', channel_of(lock), '00')
    end
  end

  -- Milliseconds for which nobody of ours is admitted because it is Java's turn, if any.
  function redisson.yield_left(lock)
    -- Shares that keep overlapping would never leave the lock free.
    local left = lock.shared and HEARTBEAT_MS or lock.mode and 0 or (call('HGET', lock.state, 'yield') or 0) - now()
    return left > 0 and java_waits(lock) and left
  end
end
