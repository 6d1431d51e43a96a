-- Ends a ticket, whether it holds or waits, and hands the lock on. Ticket ids are never reused,
-- so a late copy frees nothing.
--
-- id       the ticket
-- fence    its token, if it holds the lock exclusively; this only saves a look-up
-- keep     ms for which the name shall stay taken, if any
-- relayed  whether it waits, and its caller has been served under another ticket's lease
-- Result   true if the ticket held the lock, else { owner, waiting }

local function release(lock, id, fence, keep, relayed)
  -- The lease that it was served under will settle the lock.
  if relayed and queue.leave(lock, id) then
    return { waiting = 0 }
  end
  if fence and not keep and redis.pcall('HDEL', lock.key, owner_field(id, fence, 'x', request.identity)) == 1 then
    lock.owner, lock.mode = nil, nil
    hand_over(lock)
    return true
  end

  holders.load(lock)
  local owner = holders.find(lock, id)
  if not owner then
    queue.leave(lock, id)
    settle(lock)
    return describe_busy(lock)
  end
  holders.remove(lock, owner)
  if keep then
    -- Under another id, out of reach of this ticket's late renewals and releases.
    holders.add(lock, id .. '.kept', fence, 'x', request.identity, keep)
  else
    hand_over(lock)
  end
  return true
end
