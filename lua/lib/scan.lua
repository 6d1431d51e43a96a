-- Some of a lock's holders. Returns the next cursor, "0" at the end, and a list of each owner followed by its count.

local function scan_holders(lock, cursor, count)
  return unpack(redis.call('HSCAN', lock.key, cursor, 'COUNT', count))
end
