-- Removes the exclusive hold of this owner. Returns whether there was one, and if so whether nobody waits.

local function remove_if_stored(key, state, owner)
  local removed = redis.pcall('HDEL', key, owner) == 1
  return removed, removed and redis.call('EXISTS', state) == 0
end
