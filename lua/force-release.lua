-- Evicts the holders of a lock, tells them, and hands the lock on.
--
-- before  the horizon from `status`: a hold granted since is spared, so this may run twice or late
-- Result  true

local function force_release(lock, before)
  holders.load(lock)
  if not lock.mode then
    return true
  end
  for _, owner in ipairs(call('HKEYS', lock.key)) do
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
  return true
end
