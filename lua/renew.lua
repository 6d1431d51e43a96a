-- Brings a hold up to date. It never creates a hold and never shortens one, and every value is absolute,
-- so it may run twice or late.
--
-- id, fence, mode  the hold; mode r on an exclusive hold downgrades it
-- lease            the least time it shall have left, in ms; 0 leaves the lease alone
-- count            its re-entry count
-- floor            a number that later tokens must exceed, if any
-- Result           whether the hold exists

local function renew(lock, id, fence, mode, lease, count, floor)
  local owner = holders.owner(id, fence, mode, request.identity)
  local stored_count = mode == 'x' and redis.pcall('HGET', lock.key, owner)
  if type(stored_count) == 'string' then
    lock.mode, lock.ttl = mode, call('PTTL', lock.key)
  else
    holders.load(lock)
    owner = holders.find(lock, id)
    if not owner or select(2, holders.parse(owner)) ~= fence then
      return false
    end
  end
  if not holders.extend(lock, owner, lease) then
    return false
  end

  if mode == 'r' and lock.mode == 'x' then
    holders.remove(lock, owner)
    holders.add(lock, id, fence, mode, request.identity, math.max(lock.ttl, 1))
    owner = lock.owner
    settle(lock)
  end
  if stored_count ~= count then
    call('HSET', lock.key, owner, count)
  end
  if floor then
    token.raise(tonumber(floor))
  end
  return true
end
