-- Who holds a lock.
--
-- The lock's hash maps each owner, "id token mode host pid label", to its re-entry count. The mode is
-- x (exclusive), r (shared) or "permits/capacity". An exclusive hold is that hash and its TTL, nothing else.
-- Other holds are shares: each has its own deadline in `leases`, and the hash lives until the latest.
--
-- `lock` is a table of the four key names. holders.load adds `mode` (nil while free), `owner` (any one), `ttl`
-- and `used` (by shares), and every change keeps them true.

local holders = {}

-- Ends the current operation with an error that the client turns into a message.
local function refuse(code, detail)
  error({ refused = code, detail = detail })
end

-- Returns id, token, mode and identity; nothing for an owner that Redisson wrote.
function holders.parse(owner)
  return string.match(owner, '^(%S+:%S+) (%d+) (%S+) (.*)$')
end

local function weight_of(mode)
  return tonumber(string.match(mode, '^%d+')) or 1
end

-- Nil for all but semaphores.
local function capacity_of(mode)
  return tonumber(string.match(mode, '/(%d+)$'))
end

local function has_shares(lock)
  return lock.mode ~= nil and lock.mode ~= 'x'
end

-- The one admission rule.
function holders.admit(lock, mode)
  if not lock.mode then
    return true
  end
  if lock.mode == 'x' or mode == 'x' then
    return false
  end
  local capacity = capacity_of(mode)
  return capacity == capacity_of(lock.mode) and (not capacity or lock.used + weight_of(mode) <= capacity)
end

-- Redisson's owners are "uuid:thread". Its read/write lock, which we cannot share, adds a field "mode".
local function is_java_lock(lock)
  return string.match(lock.owner, '^%x+%-%x+%-%x+%-%x+%-%x+:%-?%d+$') and call('HEXISTS', lock.key, 'mode') == 0
end

-- Reads the lock without writing, and refuses a key that holds somebody's data.
function holders.load(lock)
  local owner = redis.pcall('HRANDFIELD', lock.key)
  lock.owner, lock.mode = owner, nil
  if not owner then
    return
  end
  if type(owner) == 'table' then
    if string.find(owner.err, 'WRONGTYPE') then
      refuse('foreign', lock.key)
    end
    error(owner)
  end
  local _, _, mode = holders.parse(owner)
  lock.ttl = call('PTTL', lock.key)
  if lock.ttl == -1 or not (mode or is_java_lock(lock)) then
    refuse('foreign', lock.key)
  end
  lock.mode = mode or 'x'
  if has_shares(lock) then
    lock.used = tonumber(call('HGET', lock.state, 'used')) or 0
  end
end

-- Returns the owner that a ticket holds the lock as, if it does.
function holders.find(lock, id)
  if has_shares(lock) then
    local owner = call('HGET', lock.state, 'share ' .. id)
    -- The hash has the last word: it may have been deleted and taken anew since.
    local deadline = owner and call('HEXISTS', lock.key, owner) == 1 and call('ZSCORE', lock.leases, owner)
    return deadline and tonumber(deadline) >= now_ms() and owner
  end
  return lock.mode and holders.parse(lock.owner) == id and lock.owner
end

local function share_deadline(lock, index)
  return tonumber(call('ZRANGE', lock.leases, index, index, 'WITHSCORES')[2])
end

-- The state hash serves both the waiters and the shares, so it outlives either. Returns whether it exists.
function holders.keep_state(lock)
  return call('PEXPIRE', lock.state, WAITER_TTL_MS + (has_shares(lock) and lock.ttl or 0)) == 1
end

local function follow_latest_share(lock)
  local latest = share_deadline(lock, -1)
  if latest then
    lock.ttl = math.max(latest - now_ms(), 1)
    call('PEXPIRE', lock.key, lock.ttl)
    call('PEXPIRE', lock.leases, lock.ttl)
    holders.keep_state(lock)
  end
end

-- Milliseconds until the first of the present holds runs out.
function holders.first_expiry(lock)
  if has_shares(lock) then
    return math.max((share_deadline(lock, 0) or now_ms() + lock.ttl) - now_ms(), 0)
  end
  return lock.ttl
end

function holders.add(lock, id, fence, mode, identity, ttl, count)
  local owner = owner_field(id, fence, mode, identity)
  local was_free = not lock.mode
  call('HSET', lock.key, owner, count or '1')
  lock.owner, lock.mode, lock.ttl = owner, mode, ttl
  if mode == 'x' then
    call('PEXPIRE', lock.key, ttl)
    return
  end
  if was_free then
    -- Shares whose hash expired or was deleted count for nothing.
    call('UNLINK', lock.leases)
    lock.used = 0
  end
  lock.used = lock.used + weight_of(mode)
  call('HSET', lock.state, 'share ' .. id, owner, 'used', lock.used)
  call('ZADD', lock.leases, now_ms() + ttl, owner)
  follow_latest_share(lock)
end

function holders.remove(lock, owner)
  local removed = call('HDEL', lock.key, owner)
  if not has_shares(lock) then
    lock.owner, lock.mode = nil, nil
    return
  end
  local id, _, mode = holders.parse(owner)
  call('ZREM', lock.leases, owner)
  call('HDEL', lock.state, 'share ' .. id)
  call('HINCRBY', lock.state, 'used', 0 - removed * weight_of(mode))
  follow_latest_share(lock)
  holders.load(lock)
end

-- Gives a hold at least `ttl` ms from now.
function holders.extend(lock, owner, ttl)
  if has_shares(lock) then
    write_even_if_full(lock.key)
    call('ZADD', lock.leases, 'GT', now_ms() + ttl, owner)
    follow_latest_share(lock)
  elseif ttl > 0 then
    lock.ttl = math.max(lock.ttl, ttl)
    call('PEXPIRE', lock.key, lock.ttl)
  end
end

function holders.drop_expired(lock)
  if has_shares(lock) then
    local expired = call('ZRANGEBYSCORE', lock.leases, '-inf', now_ms() - 1, 'LIMIT', 0, request.steps_left)
    for _, owner in ipairs(expired) do
      if has_shares(lock) then
        holders.remove(lock, owner)
      end
    end
    request.steps_left = request.steps_left - #expired
  end
end
