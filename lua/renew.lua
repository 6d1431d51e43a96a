-- Brings a hold up to date. It never creates a hold and never shortens one, and every value is absolute,
-- so it may run twice or late.
--
-- id, fence, mode  the hold; mode r on an exclusive hold downgrades it
-- lease            the least time it shall have left, in ms; 0 leaves the lease alone
-- count            its re-entry count
-- floor            a number that later tokens must exceed, if any
-- Result           whether the hold exists

local function renew(lock, id, fence, mode, lease, count, floor)
  holders.load(lock)
  local owner = holders.find(lock, id)
  if not owner or select(2, holders.parse(owner)) ~= fence then
    return false
  end

  write_count(lock.key, owner, count)
  if mode == 'r' and lock.mode == 'x' then
    holders.remove(lock, owner)
    holders.add(lock, id, fence, mode, request.identity, math.max(lock.ttl, lease, 1), count)
    settle(lock)
  else
    holders.extend(lock, owner, lease)
  end
  if floor then
    take_tokens(math.max(floor + 1 - take_tokens(0), 1))
  end
  return true
end
