-- Removes the holders of a lock, tells them, and hands the lock on.
--
-- before  the horizon from `status`: a hold granted since is spared, so this may run twice or late
-- from    the least token to remove; "0" for all, another library's holds included
-- cursor  "0" at first, then the last result. Many shares take several runs, so as not to hold up the server
-- Result  the next cursor; "0" when done

-- include lib/settle

local function force_release(lock, before, from, cursor)
  if not lock.mode then
    return '0'
  end
  local next_cursor, fields = unpack(call('HSCAN', lock.key, cursor, 'COUNT', 100))
  for _, owner in ipairs(owners_among(fields)) do
    local id, token = string.match(owner, OWNER)
    if not id and from == '0' then
      remove_holder(lock, owner)
    elseif id and tonumber(token) >= tonumber(from) and tonumber(token) < tonumber(before) then
      remove_holder(lock, owner)
      notify(string.match(id, '^[^:]*'), { 'evicted', lock.key, id, token })
    end
  end
  settle(lock, true)
  return next_cursor
end
