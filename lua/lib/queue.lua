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

-- Gives the sender's presence a new deadline, once in a script.
local function refresh_presence(lock)
  local presence = read_presence(call('HGET', lock.state, request.client))
  if not presence then
    drop_some_absent(lock)
  end
  lock.epoch = presence and presence.epoch or take_tokens(1)
  -- Only a subscriber that was seen here can be missed later. In Cluster it may be on any node.
  local listens = not request.cluster and has_subscriber(request.client) and '1' or '0'
  local now = now_ms()
  -- PEXPIRE comes first so that waiters keep their places when Redis is out of memory.
  local existed = holders.keep_state(lock)
  local text = digits(now + WAITER_TTL_MS) .. ' ' .. lock.epoch .. ' ' .. (request.clock - now) .. ' ' .. listens
  call('HSET', lock.state, request.client, text)
  if not existed then
    holders.keep_state(lock)
  end
end

-- Adds the sender's ticket, or refreshes it. Returns its rank and the epoch of the sender's presence.
function queue.join(lock, id, details, rank)
  if not lock.epoch then
    refresh_presence(lock)
  end
  rank = rank or take_tokens(1)
  if call('ZADD', lock.queue, 'NX', rank, id) == 0 then
    rank = call('ZSCORE', lock.queue, id)
  end
  call('PEXPIRE', lock.queue, WAITER_TTL_MS)
  call('HSET', lock.state, id, cjson.encode(details))
  return rank, lock.epoch
end

-- Returns whether the ticket was there.
function queue.leave(lock, id)
  if call('ZREM', lock.queue, id) == 1 then
    call('HDEL', lock.state, id)
    return true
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
