-- The count of a latch, as a hash without a TTL: "latch" is the round, "count" what is left and "since" when it
-- was set. Each count-down adds its id as a field, so that no eviction or delay can make it count twice.

-- include latch/rounds

local hash_counter = {}

-- Gives the latch its `count`, `round` and `since`, unless it is at zero.
function hash_counter.load(latch)
  local stored = read_own_key('HMGET', latch.key, 'latch', 'count', 'since')
  if stored[1] and tonumber(stored[2]) and tonumber(stored[3]) then
    latch.round, latch.count, latch.since = unpack(stored)
  elseif call('EXISTS', latch.key) == 1 then
    error('foreign key')
  end
end

-- For a waiter whose round has no receipt: how that round ended. Nothing if it is still going, or only now beginning.
function hash_counter.follow(latch, round)
  return round ~= '' and round ~= latch.round and 'forgotten'
end

function hash_counter.set(latch, id, count)
  call('HSET', latch.key, 'latch', id, 'count', count, 'since', digits(now()))
end

function hash_counter.count_down(latch, round, id)
  if round ~= latch.round then
    -- If this is a repeat of the request that ended the round, a WAIT after it needs a write to wait for.
    call('PEXPIRE', latch.receipts, RECEIPT_MS)
  elseif call('HSET', latch.key, id, '') == 1 and call('HINCRBY', latch.key, 'count', -1) == 0 then
    end_round(latch, 'zero')
  end
  return 'yes'
end

function hash_counter.delete(latch, round)
  if round == latch.round then
    end_round(latch, 'deleted')
    return true
  end
end
