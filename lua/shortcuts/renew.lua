-- Renews an exclusive hold that is stored as exactly this owner. As operations/renew otherwise.

local function renew_if_stored(key, owner, lease, count, mode)
  local stored_count = not mode and redis.pcall('HGET', key, owner)
  if type(stored_count) == 'string' then
    -- Before the TTL: a PEXPIRE can delete the hash at once, and HSET would make it anew without one.
    if stored_count ~= count then
      -- A script that opens with a deletion, even of nothing, may go on writing when Redis is out of memory.
      redis.call('HDEL', key, '')
      redis.call('HSET', key, owner, count)
    end
    if lease ~= '0' then
      local left = redis.call('PTTL', key)
      redis.call('PEXPIRE', key, left > lease + 0 and left or lease)
    end
    return 'held'
  end
end
