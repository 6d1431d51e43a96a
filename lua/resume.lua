-- Settles a lock when Java has released it, or when an earlier script stopped at its bound of work.
--
-- Result  whether Java holds the lock while the sender is next in the queue, or those before it have lapsed

local function resume(lock)
  holders.load(lock)
  redisson.end_yield(lock)
  settle(lock)
  local head = lock.mode and not holders.parse(lock.owner) and queue.head(lock)
  return head and (client_of(head) == request.client or not queue.read(lock, head)) or false
end
