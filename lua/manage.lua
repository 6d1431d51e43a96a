-- A batch without shortcuts. It may also look at locks, force them free, move holds and settle, and it runs everything
-- on a server that is recovering or may evict. lib/batch describes KEYS, ARGV and the reply. These follow:
-- ARGV[3]  for how many ms nothing may be granted, if there is a grace
-- ARGV[4]  "ledger" if the server may evict, and then the last key is the ledger

-- include lib/batch
-- include lib/ledger
-- include operations/inspect
-- include operations/force-release
-- include operations/move
-- include operations/reclaim
-- include operations/resume

sender.grace = tonumber(ARGV[3])
local ledger = ARGV[4] == 'ledger' and KEYS[#KEYS]

local of_ticket = { acquire = acquire, renew = renew, release = release, reclaim = reclaim, move = move }
local of_lock = { resume = resume, status = status, inspect = inspect, force_release = force_release }

return run_batch(function(name, at, first, ...)
  if name == 'latch' then
    -- Included here, so that the operations on locks do not pay for making its functions.
    -- include operations/latch
    return use_latch(latch_at(at), first, ...)
  end
  local lock = load_lock(lock_at(at))
  if ledger then
    restore(ledger, lock)
  end
  local result = (of_ticket[name] or of_lock[name])(lock, first, ...)
  if ledger and (name == 'force_release' or name == 'reclaim') then
    forget_removed(ledger, lock)
  end
  if ledger and of_ticket[name] then
    local id = string.match(first, '^[^ ]+')
    record(ledger, lock, id)
    if name == 'release' and ... then
      record(ledger, lock, id .. '.kept')
    elseif name == 'move' then
      record(ledger, lock, (...))
    end
  end
  return result
end)
