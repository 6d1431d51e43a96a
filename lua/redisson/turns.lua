-- Taking turns with Java's plain and read/write locks, whose waiters stand in no queue: they listen on one channel
-- per lock, and race for the key when it speaks.

-- include lib/settle
-- include redisson/lock

local YIELD_MS, READER_RETRY_MS = 50, 250

-- Our clients subscribe to a second channel beside Redisson's, so the difference counts Java's.
local function java_subscribes(command, channel)
  return subscribers(command, channel) > subscribers(command, '~baton:' .. channel)
end

local function java_waits(kind, lock)
  local channel = channel_of(kind, lock)
  return java_subscribes('NUMSUB', channel) or sender.cluster and java_subscribes('SHARDNUMSUB', channel)
end

-- Java reads 00 as 0 and 01 as 1. Our clients tell them apart, and answer only Java's.
local function wake_java_readers_and_writers(lock)
  tell_java(channel_of(READ_WRITE_CHANNEL, lock), '01')
end

-- Called when one of our holds has left the lock free. Handing it straight on would starve Java's
-- waiters, so it stays free for a moment when there are any.
local function offer_to_java(lock)
  if java_waits(LOCK_CHANNEL, lock) or java_waits(READ_WRITE_CHANNEL, lock) then
    call('HSET', lock.state, 'yield', now() + YIELD_MS)
    call('PEXPIRE', lock.state, call('EXISTS', lock.queue) == 1 and WAITER_TTL_MS or YIELD_MS)
  end
  tell_java(channel_of(LOCK_CHANNEL, lock), '00')
  wake_java_readers_and_writers(lock)
end

-- Milliseconds for which nobody of ours is admitted because it is Java's turn, if any.
local function yield_left(lock)
  if lock.shared then
    -- Shares that keep overlapping would never leave the lock free. But a subscriber of the read/write lock
    -- may be a reader that has just entered, and no message says when it has gone.
    return java_waits(READ_WRITE_CHANNEL, lock) and READER_RETRY_MS or java_waits(LOCK_CHANNEL, lock) and HEARTBEAT_MS
  end
  local left = lock.mode and 0 or (call('HGET', lock.state, 'yield') or 0) - now()
  return left > 0 and (java_waits(LOCK_CHANNEL, lock) or java_waits(READ_WRITE_CHANNEL, lock)) and left
end

-- Java has released the lock. Returns whether it holds it again while the sender is next in the queue, or those
-- before the sender have lapsed.
local function settle_after_java(lock)
  call('HDEL', lock.state, 'yield')
  settle(lock)
  local head = lock.mode and not string.find(lock.owner, OWNER) and call('ZRANGE', lock.queue, '0', '0')[1]
  local client, details = read_waiter(lock, head or '')
  return head and (client == sender.id or not details) or false
end
