-- Settles a lock when Java has released it, or when an earlier script stopped at its bound of work.
--
-- Result  whether Java holds the lock while the sender is next in the queue, or those before it have lapsed

-- include lib/settle

local function resume(lock)
  if redisson then
    call('HDEL', lock.state, 'yield')
  end
  settle(lock)
  local head = lock.mode and not string.find(lock.owner, OWNER) and call('ZRANGE', lock.queue, '0', '0')[1]
  local client, details = read_waiter(lock, head or '')
  return head and (client == sender.id or not details) or false
end
