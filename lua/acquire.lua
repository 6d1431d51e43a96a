-- Takes the lock or joins its queue. Sent again for a waiting ticket, it is that client's heartbeat.
--
-- id, mode, lease  the ticket; the lease in ms
-- if_busy          "fail"; "queue"; or "watch": be woken instead of granted
-- rank             the place that the ticket had before, if any
-- holding          what the ticket's owner holds meanwhile, for deadlock reports, if any
-- proposal         the token that a quorum's client would like, if any
-- Result           the token if granted, else { wake, rank, epoch } or, unless queued, { wake, owner, waiting }

local function acquire(lock, id, mode, lease, if_busy, rank, holding, proposal)
  -- An exclusive holder that an earlier operation of this script saw is still there.
  if lock.mode ~= 'x' then
    holders.load(lock)
  end
  local details = { mode = mode, lease = lease, identity = request.identity, holding = holding or nil }
  details.watch = if_busy == 'watch' or nil
  local epoch
  if rank and not holders.find(lock, id) then
    rank, epoch = queue.join(lock, id, details, rank)
  end
  local open = lock.mode ~= 'x' and settle(lock)
  if lock.mode and capacity_of(lock.mode) ~= capacity_of(mode) then
    refuse('kind', lock.mode)
  end

  local owner = holders.find(lock, id)
  if owner then
    -- The write also gives a WAIT that follows a repeated request something to wait for.
    holders.extend(lock, owner, tonumber(lease))
    return (select(2, holders.parse(owner)))
  end
  if open and holders.admit(lock, mode) then
    local fence = take_tokens(1, proposal)
    holders.add(lock, id, fence, mode, request.identity, tonumber(lease))
    return fence
  end

  local reply = if_busy == 'queue' and {} or describe_busy(lock)
  if if_busy ~= 'fail' and not epoch then
    rank, epoch = queue.join(lock, id, details, rank)
  end
  reply.rank, reply.epoch = rank or nil, epoch
  reply.wake = lock.mode and holders.first_expiry(lock) or redisson.yield_left(lock) or HEARTBEAT_MS
  return reply
end
