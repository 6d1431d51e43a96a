-- Letting holders in. Holds that are not exclusive are shares: each has its own deadline in `leases`,
-- and the hash lives until the latest.

-- include lib/lock
-- include lib/hold

local function weight_of(mode)
  return string.match(mode, '^%d+') or '1'
end

-- Nil for all but semaphores.
local function capacity_of(mode)
  return mode ~= 'x' and mode ~= 'r' and string.match(mode, '/(%d+)') or nil
end

-- The one admission rule. A semaphore's caller is admitted by the capacity that it states itself.
local function admits(lock, mode)
  local capacity = capacity_of(mode)
  local fits = not lock.mode or lock.shared and mode ~= 'x' and (not capacity) == (not capacity_of(lock.mode))
    and (not capacity or (call('HGET', lock.state, 'used') or 0) + weight_of(mode) <= tonumber(capacity))
  return fits and (not hooks.admits or hooks.admits(lock))
end

-- Sets the TTLs that go with the hash's. The state serves both the waiters and the shares, so it outlives either.
local function keep_shares(lock)
  call('PEXPIRE', lock.leases, lock.ttl)
  call('PEXPIRE', lock.state, lock.ttl + WAITER_TTL_MS)
end

local function add_holder(lock, id, token, mode, identity, ttl, count)
  local was_free = not lock.mode
  lock.ttl = was_free and tonumber(ttl) or math.max(lock.ttl, ttl)
  local owner = write_hold(lock.key, id, token, mode, identity, was_free and ttl or lock.ttl, count)
  lock.owner, lock.mode, lock.shared = owner, mode, mode ~= 'x'
  if hooks.added then
    hooks.added(lock, id, token, mode)
  end
  if not lock.shared then
    return
  elseif was_free then
    -- Shares whose hash expired or was deleted count for nothing.
    call('UNLINK', lock.leases)
    call('HSET', lock.state, 'share ' .. id, owner, 'used', weight_of(mode))
  else
    call('HSET', lock.state, 'share ' .. id, owner)
    call('HINCRBY', lock.state, 'used', weight_of(mode))
  end
  call('ZADD', lock.leases, digits(now() + ttl), owner)
  keep_shares(lock)
end
