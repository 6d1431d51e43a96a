-- The lock's hash maps each owner, "id token mode host pid label", to its re-entry count. The mode is x (exclusive),
-- r (shared) or "permits/capacity". An exclusive hold is that hash and its TTL, nothing else.

local function write_hold(key, id, token, mode, identity, ttl, count)
  local owner = id .. ' ' .. token .. ' ' .. mode .. ' ' .. identity
  redis.call('HSET', key, owner, count or '1')
  redis.call('PEXPIRE', key, ttl)
  return owner
end
