-- Writes a hold back after Redis may have forgotten it. Clients send this only during a grace.
-- Tokens tell which of two holds is the later one: old data may have brought back a hold that was released.
--
-- wanted  the owner
-- ttl     the least time it shall have left, in ms
-- count   its re-entry count
-- former  the id that it had while it was exported, if it was
-- Result  "held", or "gone" if a later hold is in the way

-- include lib/settle

local function write_back(lock, wanted, ttl, count, former)
  local id, token, mode, identity = string.match(wanted, OWNER)
  local own, left = find_holder(lock, id)
  -- Readers, or holders of permits, may coexist, so the others stay. A released one that came back just expires.
  local is_beside = lock.shared and mode ~= 'x' and not capacity_of(mode) == not capacity_of(lock.mode)
  local replaced = is_beside and { own or former and find_holder(lock, former) or wanted } or all_owners(lock)
  for _, owner in ipairs(replaced) do
    local other_id, other_token = string.match(owner, OWNER)
    if other_id ~= id and (not other_id or other_token + 0 > token + 0) then
      return 'gone'
    end
  end

  -- Old data may still have it waiting, and would grant it a second time.
  -- This deletion also lets the script go on writing when Redis is out of memory.
  leave_queue(lock, id)
  for _, owner in ipairs(replaced) do
    local other_id, other_token, other_mode = string.match(owner, OWNER)
    remove_holder(lock, owner)
    -- A writer before a reader may have downgraded since, and then writes its own share back.
    if other_id ~= id and not (other_mode == 'x' and mode == 'r') then
      notify(string.match(other_id, '^[^:]*'), { 'evicted', lock.key, other_id, other_token })
    end
  end
  reserve_turns(token)
  add_holder(lock, id, token, mode, identity, math.max(own and left or 0, ttl), count)
  return 'held'
end
