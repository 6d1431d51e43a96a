-- Runs one acquire. Lua creates its functions anew in every run, so each step includes only the files it needs.
-- KEYS   the token counter, then the lock's hash, state, queue and leases
-- ARGV   the sender (lib/sender), then the arguments of operations/acquire
-- Reply  the result of operations/acquire, as `reply` in lib/notices gives it

-- include shortcuts/take
local result = take_if_free(KEYS[2], KEYS[3], unpack(ARGV, 2))
if result then
  return result
end

-- include shortcuts/queue
local lock = load_lock(lock_at(2))
result = queue_if_exclusive(lock, unpack(ARGV, 2))
if result then
  return result
end

-- include operations/acquire
return reply(acquire(lock, unpack(ARGV, 2)))
