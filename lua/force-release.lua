-- Evicts the holders of a lock, tells them, and hands the lock on.
--
-- before  the horizon from `status`: a hold granted since is spared, so this may run twice or late
-- from    the least token to evict; "0" for all, Java's holds included
-- cursor  "0" at first, then the last result. Many shares take several runs, so as not to hold up the server
-- Result  the next cursor; "0" when done

local function force_release(lock, before, from, cursor)
  holders.load(lock)
  if not lock.mode then
    return '0'
  end
  local next_cursor, owners = unpack(call('HSCAN', lock.key, cursor, 'COUNT', 100))
  for i = 1, #owners, 2 do
    local owner = owners[i]
    local id, fence = holders.parse(owner)
    if not id and from == '0' then
      call('DEL', lock.key)
      lock.mode = nil
    elseif id and tonumber(fence) >= tonumber(from) and tonumber(fence) < tonumber(before) then
      holders.remove(lock, owner)
      notify(client_of(id), { 'evicted', lock.key, id, fence })
    end
  end
  hand_over(lock)
  return next_cursor
end
