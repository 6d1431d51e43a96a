-- Brings a hold up to date. It never creates a hold and never shortens one, and every value is absolute,
-- so it may run twice or late.
--
-- id, fence, mode  the hold; mode r on an exclusive hold downgrades it
-- lease            the least time it shall have left, in ms; 0 leaves the lease alone
-- count            its re-entry count
-- adopt            whether `fence` is a token that a quorum agreed on, to replace the one given here
-- Result           whether the hold exists

local function renew(lock, id, fence, mode, lease, count, adopt)
  holders.load(lock)
  local owner = holders.find(lock, id)
  local _, held_fence, held_mode = holders.parse(owner or '')
  if not owner or held_fence ~= fence and not adopt then
    return false
  end

  write_even_if_full(lock.key)
  -- Before the TTL: a PEXPIRE can delete the hash at once, and HSET would make it anew without one.
  call('HSET', lock.key, owner, count)
  if adopt then
    take_tokens(math.max(fence + RELAY_TURNS - take_tokens(0), 1))
  end
  local downgrade = mode == 'r' and held_mode == 'x'
  if downgrade or held_fence ~= fence then
    local ttl = has_shares(lock) and call('ZSCORE', lock.leases, owner) - now_ms() or lock.ttl
    holders.remove(lock, owner)
    holders.add(lock, id, fence, downgrade and mode or held_mode, request.identity, math.max(ttl, lease, 1), count)
  else
    holders.extend(lock, owner, lease)
  end
  if downgrade then
    settle(lock)
  end
  return true
end
