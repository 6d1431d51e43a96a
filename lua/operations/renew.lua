-- Brings a hold up to date. It never creates a hold and never shortens one, and every value is absolute,
-- so it may run twice or late.
--
-- wanted  the owner, as the client knows it
-- lease   the least time it shall have left, in ms; 0 leaves the lease alone
-- count   its re-entry count
-- mode    its mode, left off for shortcuts/renew; r on an exclusive hold downgrades it
-- adopt   "adopt" if the client has chosen the token in `wanted`, which then replaces the one given here
-- Result  "held" or "gone"

-- include lib/settle

local function renew(lock, wanted, lease, count, mode, adopt)
  local id, token, _, identity = string.match(wanted, OWNER)
  local owner, left = find_holder(lock, id)
  local _, held_token, held_mode = string.match(owner or '', OWNER)
  if not owner or held_token ~= token and adopt ~= 'adopt' then
    return 'gone'
  end

  -- The order of the writes is explained in shortcuts/renew.
  call('HDEL', lock.key, '')
  if adopt == 'adopt' then
    reserve_turns(token)
  end
  local downgrade = mode == 'r' and held_mode == 'x'
  if downgrade or held_token ~= token then
    remove_holder(lock, owner)
    add_holder(lock, id, token, downgrade and mode or held_mode, identity, math.max(left, lease, 1), count)
  else
    call('HSET', lock.key, owner, count)
    if lease ~= '0' then
      extend_hold(lock, owner, lease)
    end
  end
  if downgrade then
    settle(lock)
    if hooks.downgraded then
      hooks.downgraded(lock)
    end
  end
  return 'held'
end
