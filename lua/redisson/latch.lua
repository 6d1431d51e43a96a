-- The count of a latch that is shared with Java's Redisson, in place of ours. It is an integer string,
-- and its channel says 1 when it is set or deleted and 0 at zero.
-- Java leaves no receipts, so our side names the round in the marker, a key that lasts while we wait. A count that
-- is gone while the marker is there has reached zero. If both are gone, Redis has lost them.

-- include latch/rounds
-- include redisson/lock

local function announce(latch, message)
  tell_java('redisson_countdownlatch__channel__{' .. latch.key .. '}', message)
end

local java_counter = {}

function java_counter.load(latch)
  local stored = read_own_key('GET', latch.key)
  if stored and not string.find(stored, '^%d+$') then
    error('foreign key')
  end
  latch.count, latch.round = stored or nil, call('GET', latch.marker) or nil
end

function java_counter.follow(latch, round)
  if tonumber(latch.count or 0) == 0 then
    return round ~= '' and (round == latch.round and 'zero' or 'forgotten')
  end
  latch.round = latch.round or select(3, now())
  -- Opens with a deletion, as `add_for` does.
  call('DEL', latch.marker)
  call('SET', latch.marker, latch.round, 'PX', RECEIPT_MS)
end

function java_counter.set(latch, id, count)
  if latch.round then
    -- Java has ended the last round.
    end_round(latch, 'zero')
  end
  call('SET', latch.key, count)
  call('SET', latch.marker, id, 'PX', RECEIPT_MS)
  announce(latch, '1')
end

function java_counter.count_down(latch, _, id, deadline)
  return change_once(latch, id, deadline, function()
    if latch.count and call('DECR', latch.key) <= 0 then
      end_round(latch, 'zero')
      announce(latch, '0')
    end
    return latch.count
  end)
end

function java_counter.delete(latch)
  if latch.count then
    end_round(latch, 'deleted')
    announce(latch, '1')
    return true
  end
end
