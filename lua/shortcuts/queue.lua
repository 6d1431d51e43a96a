-- Queues a new exclusive ticket behind another's exclusive hold, where there is nothing to settle.
-- The arguments and result are those of operations/acquire.

-- include lib/lock
-- include lib/join

local function queue_if_exclusive(lock, id, lease, identity, mode)
  if not mode and lock.mode == 'x' and not string.find(lock.owner, id, 1, true) then
    return describe_place(lock.ttl, join_queue(lock, id, lease, identity, 'x'))
  end
end
