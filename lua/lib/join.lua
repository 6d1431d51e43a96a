-- Putting the sender's tickets in a queue, and keeping them there.

-- include lib/presence
-- include lib/sender

-- What the sender's presence has before and after its epoch, on any lock.
local before_epoch, after_epoch
local function write_presence(state, epoch, state_ttl)
  if not before_epoch then
    -- Only a subscriber that was seen here can be missed later. In Cluster it may be on any node.
    local listens = not sender.cluster and subscribers('NUMSUB', sender.channel_prefix .. sender.id) > 0
    before_epoch = digits(now() + WAITER_TTL_MS) .. ' '
    after_epoch = ' ' .. (sender.clock - now()) .. (listens and ' 1' or ' 0')
  end
  call('HSET', state, sender.id, before_epoch .. epoch .. after_epoch)
  call('PEXPIRE', state, state_ttl)
end

-- Takes the arguments of operations/acquire. Returns the epoch of the sender's presence, and the ticket's rank.
local function join_queue(lock, id, lease, identity, mode, if_busy, rank, holding)
  -- PEXPIRE comes first so that waiters keep their places when Redis is out of memory.
  local existed = call('PEXPIRE', lock.queue, '5000') == 1
  local left, epoch, _, listens = read_presence(call('HGET', lock.state, sender.id))
  if not left then
    -- A queue that never empties would otherwise collect the presence of every client that ever waited.
    local sample = call('HRANDFIELD', lock.state, '4', 'WITHVALUES')
    for i = 1, #sample, 2 do
      if string.find(sample[i + 1], '^%d+ %d+ ') and not read_presence(sample[i + 1]) then
        call('HDEL', lock.state, sample[i])
      end
    end
    epoch = take_tokens(1)
    -- Its rank is when it first came, so it has been away for long enough to lapse. A quorum reuses old ranks at will.
    if if_busy ~= 'report' and rank and rank ~= '' and rank / 1000 < now() - WAITER_TTL_MS then
      pause_queue(lock)
    end
  end
  -- A busy client joins many times in 100 ms, and one presence serves them all.
  if not (existed and left and left > WAITER_TTL_MS - 100 and (listens or sender.cluster)) then
    write_presence(lock.state, epoch, lock.shared and lock.ttl + WAITER_TTL_MS or '5000')
  end
  rank = rank ~= '' and rank or take_tokens(1)
  if call('ZADD', lock.queue, 'NX', rank, id) == 0 then
    rank = call('ZSCORE', lock.queue, id)
  elseif not existed then
    call('PEXPIRE', lock.queue, '5000')
  end
  local details = '{"mode":"' .. mode .. '","lease":"' .. lease .. '","identity":' .. cjson.encode(identity)
    .. (holding and holding ~= '' and ',"holding":' .. holding or '') .. '}'
  call('HSET', lock.state, id, details)
  return epoch, rank
end

-- The next heartbeat comes before any later time to wake.
local function describe_place(wake, epoch, rank)
  return 'queued ' .. (wake < HEARTBEAT_MS and wake or '2000') .. ' ' .. epoch .. ' ' .. rank
end
