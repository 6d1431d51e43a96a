-- Granting to the head of the queue while it fits, and telling the clients.

-- include lib/admit
-- include lib/presence
-- include lib/notices

local function leave_queue(lock, id)
  if call('ZREM', lock.queue, id) == 1 then
    call('HDEL', lock.state, id)
  end
end

-- Returns, for a queued ticket: its client; its details, its presence's ms left and its clock offset (all three nil if
-- the presence has lapsed); the presence as stored; and when the queue's pause ends.
local function read_waiter(lock, id)
  local client = string.match(id, '^[^:]*')
  local stored = call('HMGET', lock.state, id, client, 'pause')
  local left, _, clock_offset = read_presence(stored[2])
  return client, left and stored[1] and cjson.decode(stored[1]), left, clock_offset, stored[2], stored[3]
end

-- Another client's grant runs only as long as its presence, until that client claims it with a renewal.
-- So a frozen waiter costs seconds, not a lease. The notice gives the deadline on the client's own clock.
local function grant(lock, id, client, details, presence_left, clock_offset)
  local is_sender = client == sender.id
  local ttl = is_sender and details.lease or math.min(details.lease, presence_left)
  local expires_at = ttl + (is_sender and sender.clock or now() + clock_offset)
  -- The deletion comes first so that locks are handed on when Redis is out of memory.
  leave_queue(lock, id)
  local token = take_tokens(RELAY_TURNS)
  add_holder(lock, id, token, details.mode, details.identity, ttl)
  notify(client, { 'granted', lock.key, id, token, expires_at .. '', is_sender })
  return ttl + 0
end

-- Returns true if the queue is empty and a newcomer may be admitted.
-- `closed_for` is for how long nobody may be admitted, if any.
local function serve_queue(lock, closed_for)
  -- Set when the lock may come free with no release, and before the next waiter's heartbeat.
  local wake_in = closed_for
  while true do
    local id, second = unpack(call('ZRANGE', lock.queue, '0', '1'))
    if not id then
      -- A hook that has closed the lock keeps that in the state.
      if not lock.shared and (sender.closed_ms or not closed_for) then
        call('UNLINK', lock.state)
      end
      return not closed_for
    elseif lock.mode == 'x' and not wake_in then
      return false
    elseif sender.steps_left == 0 then
      notify(sender.id, { 'unsettled', lock.key })
      return false
    end
    sender.steps_left = sender.steps_left - 1

    local client, details, presence_left, clock_offset, presence, pause = read_waiter(lock, id)
    -- A client that lost its subscriber has most likely died. Ending its presence passes over all its tickets.
    -- But when the sender has just had to reconnect, the others are probably still doing so.
    local must_listen = presence and string.sub(presence, -1) == '1' and client ~= sender.id and not sender.reconnected
    if must_listen and subscribers('NUMSUB', sender.channel_prefix .. client) == 0 then
      call('HDEL', lock.state, client)
      details = nil
    elseif presence and not presence_left and (pause or 0) + WAITER_TTL_MS < now() then
      pause = pause_queue(lock)
    end
    if pause and pause + 0 > now() and not closed_for then
      notify(sender.id, { 'unsettled', lock.key, pause - now() })
      return false
    end

    if not details then
      leave_queue(lock, id)
    elseif closed_for or not admits(lock, details.mode) then
      if wake_in then
        notify(client, { 'wake', lock.key, wake_in })
      end
      return false
    else
      local ttl = grant(lock, id, client, details, presence_left, clock_offset)
      if ttl < (wake_in or HEARTBEAT_MS) then
        wake_in = ttl
      elseif second and lock.mode == 'x' and not wake_in then
        return false
      end
    end
  end
end
