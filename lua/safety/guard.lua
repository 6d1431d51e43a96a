-- What an operation needs on a server that may have forgotten locks, or may evict them.
-- ARGV[3]  for how many ms nothing may be granted, if there is a grace
-- ARGV[4]  "ledger" if the server may evict, and then the last key is the ledger

-- include safety/ledger
-- include safety/write-back

sender.closed_ms = tonumber(ARGV[3] or '')
local ledger = ARGV[4] == 'ledger' and KEYS[#KEYS]
local OF_TICKET = { acquire = true, renew = true, release = true, write_back = true, move = true }

local function run_guarded(name, operation, lock, first, ...)
  local id = OF_TICKET[name] and string.match(first, '^[^ ]+')
  if ledger then
    restore(ledger, lock)
  end
  -- Old data may show an exported hold that was resumed already.
  local must_wait = sender.closed_ms and name == 'move' and select(3, ...) == 'resume' and not find_holder(lock, id)
  local result = must_wait and 'recovering' or operation(lock, first, ...)
  if ledger and (name == 'force_release' or name == 'write_back') then
    forget_removed(ledger, lock)
  end
  if ledger and id then
    record(ledger, lock, id)
    if name == 'release' and ... then
      record(ledger, lock, id .. '.kept')
    elseif name == 'move' then
      record(ledger, lock, (...))
    end
  end
  return result
end
