-- The step that ends every change to a lock: drop what has expired, grant to the head while it fits, notify.
-- Returns true if the queue is empty and a newcomer may be admitted.

-- A grant reserves a token for each turn that a client may relay under it.
local RELAY_TURNS = 16

-- Another client's grant runs only as long as its presence, until that client claims it with a renewal.
-- So a frozen waiter costs seconds, not a lease. The notice gives the deadline on the client's own clock.
local function grant(lock, id, details, presence)
  local client, lease = client_of(id), tonumber(details.lease)
  local fence = take_tokens(RELAY_TURNS)
  local is_sender = client == request.client
  local ttl = is_sender and lease or math.min(lease, presence.deadline - now_ms())
  local expires_at = ttl + (is_sender and request.clock or now_ms() + presence.clock_offset)
  queue.leave(lock, id)
  holders.add(lock, id, fence, details.mode, details.identity, ttl)
  notify(client, { 'granted', lock.key, id, fence, expires_at .. '', is_sender })
  return ttl
end

local function settle(lock)
  holders.drop_expired(lock)
  -- Set when the lock may come free with no release, and before the next waiter's heartbeat.
  local yield_left = redisson.yield_left(lock)
  local wake_in = yield_left
  while true do
    local id = queue.head(lock)
    if not id then
      if not (has_shares(lock) or yield_left) then
        call('UNLINK', lock.state)
        lock.epoch = nil
      end
      return not yield_left
    end
    if lock.mode == 'x' and not wake_in then
      return false
    end
    if request.steps_left == 0 then
      notify(request.client, { 'unsettled', lock.key })
      return false
    end
    request.steps_left = request.steps_left - 1

    local client = client_of(id)
    local details, presence = queue.read(lock, id)
    if not details or queue.pass_over(lock, client, presence) then
      queue.leave(lock, id)
    elseif yield_left or not holders.admit(lock, details.mode) then
      if wake_in then
        notify(client, { 'wake', lock.key, wake_in })
      end
      return false
    elseif details.watch then
      queue.leave(lock, id)
      notify(client, { 'wake', lock.key, 0 })
    else
      local ttl = grant(lock, id, details, presence)
      if ttl < (wake_in or HEARTBEAT_MS) then
        wake_in = ttl
      end
    end
  end
end

-- What a caller that did not get the lock is told about it.
local function describe_busy(lock)
  return { owner = lock.mode and lock.owner, waiting = call('ZCARD', lock.queue) }
end

-- Settles after holds were removed.
local function hand_over(lock)
  if request.redisson and not lock.mode then
    redisson.offer(lock)
  end
  settle(lock)
end
