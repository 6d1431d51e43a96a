-- Who waits for a lock.
--
-- `queue` is a sorted set of ticket ids by rank. `state` is a hash with the details of each ticket under its id,
-- and one presence for each waiting client under the client's id. A heartbeat refreshes the presence, and with it
-- all of that client's tickets. A ticket whose client has none is dropped when it reaches the head; the client
-- learns of that from the presence's new epoch, and puts its tickets back at the ranks they had.

local queue = {}

local function read_presence(text)
  local deadline, epoch, clock_offset, listens = string.match(text or '', '^(%d+) (%d+) (%S+) (%d)$')
  if deadline and tonumber(deadline) > now_ms() then
    return { deadline = tonumber(deadline), epoch = epoch, clock_offset = clock_offset, listens = listens == '1' }
  end
end

local function has_subscriber(client)
  return subscribers('NUMSUB', channel_of(client)) > 0
end

-- A queue that never empties would otherwise collect the presence of every client that ever waited.
local function drop_some_absent(lock)
  local sample = call('HRANDFIELD', lock.state, 4, 'WITHVALUES')
  for i = 1, #sample, 2 do
    if string.match(sample[i + 1], '^%d+ %d+ ') and not read_presence(sample[i + 1]) then
      call('HDEL', lock.state, sample[i])
    end
  end
end

-- Adds the sender's ticket, or refreshes it. Returns its rank and the epoch of the sender's presence.
function queue.join(lock, id, details, rank)
  local stored = call('HMGET', lock.state, request.client, id)
  local presence = read_presence(stored[1])
  if not presence then
    drop_some_absent(lock)
  end
  local epoch = presence and presence.epoch or take_tokens(1)
  -- Only a subscriber that was seen here can be missed later. In Cluster it may be on any node.
  local listens = not request.cluster and has_subscriber(request.client)

  local queued_at = stored[2] and call('ZSCORE', lock.queue, id)
  rank = queued_at or rank or take_tokens(1)
  -- PEXPIRE comes first so that waiters keep their places when Redis is out of memory.
  local existed = call('PEXPIRE', lock.queue, WAITER_TTL_MS) == 1
  if not queued_at then
    call('ZADD', lock.queue, rank, id)
  end
  if not existed then
    call('PEXPIRE', lock.queue, WAITER_TTL_MS)
  end
  local now = now_ms()
  local fresh = (now + WAITER_TTL_MS) .. ' ' .. epoch .. ' ' .. (request.clock - now) .. (listens and ' 1' or ' 0')
  call('HSET', lock.state, id, cjson.encode(details), request.client, fresh)
  holders.keep_state(lock)
  return rank, epoch
end

function queue.leave(lock, id)
  if call('ZREM', lock.queue, id) == 1 then
    call('HDEL', lock.state, id)
  end
end

function queue.head(lock)
  return call('ZRANGE', lock.queue, '0', '0')[1]
end

-- Returns a ticket's details and its client's presence; nothing if either has lapsed.
function queue.read(lock, id)
  local stored = call('HMGET', lock.state, id, client_of(id))
  local presence = read_presence(stored[2])
  if stored[1] and presence then
    return cjson.decode(stored[1]), presence
  end
end

-- A client that lost its subscriber has most likely died. Ending its presence passes over all its tickets.
-- But when the sender has just had to reconnect, the others are probably still doing so.
function queue.pass_over(lock, client, presence)
  if client ~= request.client and presence.listens and not request.reconnected and not has_subscriber(client) then
    call('HDEL', lock.state, client)
    return true
  end
end
