-- Runs everything for a client that shares its locks with Java's Redisson. It is manage.lua with some functions
-- replaced, so the other scripts pay nothing. Each file of redisson/ names those that it replaces.
-- KEYS   as in manage.lua, with four more for each operation before the ledger: see redisson/lock
-- ARGV and the reply are those of manage.lua.

-- include lib/batch
-- include redisson/lock
-- include redisson/turns
-- include redisson/tokens
-- include redisson/read-write
-- include redisson/fair-queue
-- include redisson/inspect

-- A heartbeat must also keep the waiters' places in Java's queue, so it takes no shortcut.
function stay_in_queue() end

local run_plain_batch = run_batch
function run_batch(run)
  return run_plain_batch(function(name, ...)
    current_lock = nil
    local result = run(name, ...)
    if current_lock and name ~= 'status' and name ~= 'inspect' then
      keep_readers(current_lock)
      keep_places(current_lock, name == 'acquire')
    end
    return result
  end)
end

-- include manage
