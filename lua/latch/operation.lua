-- Reads or changes a count-down latch. Its keys are the count, the receipts, the waiters and the marker.
--
-- action    "read"; "watch", which also has the sender woken when the round ends; "set", "down" or "delete"
-- round     the one that the sender has seen, or empty. The others are given for a change
-- id        the request's, the same each time it is sent
-- deadline  the server's time after which it must not run
-- count     for "set"
-- Result    of a change, "yes", "no" or "late" (latch/rounds). Otherwise { now, count, round, since, waiting,
--           outcome, traced }: `outcome` is that of the given round, and `traced` the time of the last receipt or marker

-- include latch/counter

local counter = hooks.counter or hash_counter

local function use_latch(latch, action, round, id, deadline, count)
  local outcome = action == 'watch' and find_receipt(latch, round, 'zero', 'deleted')
  if outcome then
    -- Answered from the receipt alone, since the name may be in use for something else by now.
    return { now = now(), waiting = 0, outcome = outcome }
  end

  counter.load(latch)
  if action == 'down' then
    return counter.count_down(latch, round, id, deadline)
  elseif action == 'delete' then
    return change_once(latch, id, deadline, function()
      return counter.delete(latch, round)
    end)
  elseif action == 'set' then
    return change_once(latch, id, deadline, function()
      if not latch.count then
        counter.set(latch, id, count)
      end
      return not latch.count or latch.round == id
    end)
  end

  outcome = action == 'watch' and counter.follow(latch, round)
  if action == 'watch' and latch.count and not outcome then
    add_for(WAITER_TTL_MS, latch.waiters, sender.id)
  end
  local trace_ttl = math.max(call('PTTL', latch.receipts), call('PTTL', latch.marker))
  return {
    now = now(),
    count = latch.count,
    round = latch.round,
    since = latch.since,
    waiting = action == 'read' and #call('ZRANGEBYSCORE', latch.waiters, digits(now()), '+inf') or 0,
    outcome = outcome or nil,
    traced = trace_ttl >= 0 and now() + trace_ttl - RECEIPT_MS or nil,
  }
end
