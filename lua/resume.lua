-- Settles a lock when Java has released it, or when an earlier script stopped at its bound of work.
--
-- Result  true

local function resume(lock)
  holders.load(lock)
  redisson.end_yield(lock)
  settle(lock)
  return true
end
