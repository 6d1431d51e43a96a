-- Ends a ticket, whether it holds or waits, and hands the lock on. Ticket ids are never reused,
-- so a late copy frees nothing.
--
-- ticket  its id, or for shortcuts/release the whole owner of an exclusive hold
-- keep    ms for which the name shall stay taken, if any
-- Result  "released" if the ticket held the lock, else "busy ..." (lib/settle)

-- include lib/settle

local function release(lock, ticket, keep)
  local id = string.match(ticket, '^[^ ]+')
  local owner = find_holder(lock, id)
  if not owner then
    leave_queue(lock, id)
    settle(lock)
    return describe_busy(lock, '')
  end
  remove_holder(lock, owner)
  if keep then
    -- Under another id, out of reach of this ticket's late renewals and releases. A hold that was downgraded
    -- stays a share, since other readers may have joined it.
    local _, token, mode, identity = string.match(owner, OWNER)
    add_holder(lock, id .. '.kept', token, mode, identity, keep)
  else
    settle(lock, true)
  end
  return 'released'
end
