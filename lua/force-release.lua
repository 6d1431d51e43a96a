-- Evicts the holders of a lock, tells them, and hands the lock on.
--
-- before  the horizon from `status`: a hold granted since is spared, so this may run twice or late
-- cursor  "0" at first, then the last result. Many shares take several runs, so as not to hold up the server
-- Result  the next cursor; "0" when done

local function force_release(lock, before, cursor)
  holders.load(lock)
  if not lock.mode then
    return '0'
  end
  local next_cursor, owners = unpack(call('HSCAN', lock.key, cursor, 'COUNT', 100))
  for i = 1, #owners, 2 do
    local owner = owners[i]
    local id, fence = holders.parse(owner)
    if not id then
      call('DEL', lock.key)
      lock.mode = nil
    elseif tonumber(fence) < tonumber(before) then
      holders.remove(lock, owner)
      notify(client_of(id), { 'evicted', lock.key, id, fence })
    end
  end
  hand_over(lock)
  return next_cursor
end
