-- Gives a hold another id: to export it, or to resume it. No id is used again, so this may run twice or late.
--
-- wanted  the owner that it shall be
-- from    the id that it has
-- lease   the ms that it shall have left, even if that is less than it has
-- why     "export" or "resume", for safety/guard
-- Result  "held" or "gone"

-- include lib/settle

local function move(lock, wanted, from, lease)
  local id, token, mode, identity = string.match(wanted, OWNER)
  local moved = find_holder(lock, id)
  if moved then
    -- The write also gives a WAIT that follows a repeated request something to wait for.
    extend_hold(lock, moved, lease)
    return 'held'
  end
  local owner = find_holder(lock, from)
  if not owner then
    return 'gone'
  end

  remove_holder(lock, owner)
  -- One server of a quorum may not have learned the token yet.
  reserve_turns(token)
  add_holder(lock, id, token, mode, identity, lease)
  if tonumber(lease) < HEARTBEAT_MS then
    -- It may now run out before the first waiter asks again.
    serve_queue(lock, tonumber(lease))
  end
  return 'held'
end
