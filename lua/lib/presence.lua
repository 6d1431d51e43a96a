-- Who waits for a lock.
-- `queue` is a sorted set of ticket ids by rank. `state` is a hash with the details of each ticket under its id,
-- and one presence for each waiting client under the client's id. A heartbeat refreshes the presence, and with it
-- all of that client's tickets. A ticket whose client has none is dropped when it reaches the head; the client
-- learns of that from the presence's new epoch, and puts its tickets back at the ranks they had.

-- include lib/token

-- Returns the ms that a presence has left, its epoch, clock offset and whether it listens; nothing if it has lapsed.
local function read_presence(text)
  local deadline, epoch, clock_offset, listens = string.match(text or '', '^(%d+) (%d+) ([^ ]+) (.)$')
  local left = deadline and deadline - now()
  if left and left > 0 then
    return left, epoch, clock_offset, listens == '1'
  end
end

-- When Redis stalls, the presences of live waiters lapse too, and they come back in any order. So at the first sign
-- of a lapse the queue is not served for a moment. Returns until when.
local function pause_queue(lock)
  local pause = digits(now() + 1000)
  call('HSET', lock.state, 'pause', pause)
  return pause
end
