-- One first-come queue with Java's fair lock. Java keeps a list of its waiters, and a deadline for each in a sorted
-- set. It enters only as the head of the list, and its release wakes the head on a channel named after it.
--
-- Our tickets stay in our own queue. Those that arrive with no Java waiter between them share one entry of the
-- list, a place: "baton:1", "baton:2" and so on, with the numbers reused. The state hash has the last rank that
-- each place stands for.

-- include lib/serve
-- include redisson/lock

-- A Java waiter that enters or gives up subtracts its own wait, by default this, from each deadline behind it.
local JAVA_WAIT_MS = 300000
local ABANDONED_MS = 86400000

local function place_number(entry)
  return tonumber(string.match(entry, '^baton:(%d+)$') or '')
end

-- Returns Java's list without our emptied places and its overdue heads, and then the entries that were left out.
-- An entry is { id, last_rank } for a place, and { id } for a Java waiter.
local function read_line(lock)
  local line, spent, covered = {}, {}, '0'
  for _, id in ipairs(call('LRANGE', lock.java_queue, '0', '-1')) do
    local last_rank, stays
    if place_number(id) then
      last_rank = call('HGET', lock.state, id)
      stays = last_rank and call('ZRANGEBYSCORE', lock.queue, '(' .. covered, last_rank, 'LIMIT', '0', '1')[1]
      covered = stays and last_rank or covered
    else
      stays = line[1] or (tonumber(call('ZSCORE', lock.java_deadlines, id) or '') or math.huge) > now()
    end
    table.insert(stays and line or spent, { id = id, last_rank = last_rank })
  end
  return line, spent, covered
end

local function is_our_turn(lock)
  local head = read_line(lock)[1]
  return not head or head.last_rank ~= nil
end

-- Gives the tickets up to `rank` a place at the end of the line.
local function add_to_line(lock, line, rank)
  local place = line[#line]
  if not (place and place.last_rank) then
    local taken, number = {}, 1
    for _, entry in ipairs(line) do
      taken[entry.id] = true
    end
    while taken['baton:' .. number] do
      number = number + 1
    end
    place = { id = 'baton:' .. number }
    table.insert(line, place)
    call('RPUSH', lock.java_queue, place.id)
  end
  place.last_rank = rank
  call('HSET', lock.state, place.id, rank)
  if call('PTTL', lock.state) == -1 then
    call('PEXPIRE', lock.state, WAITER_TTL_MS)
  end
end

-- After each operation: makes Java's list agree with our queue, and wakes its head if the lock is free.
local function keep_places(lock, sender_may_wait)
  local line, spent, covered = read_line(lock)
  local last_rank = call('ZRANGE', lock.queue, '-1', '-1', 'WITHSCORES')[2]
  if not (line[1] or spent[1] or last_rank) then
    return
  end
  -- A script that opens with a deletion may go on writing when Redis is out of memory.
  call('HDEL', lock.state, '')
  for _, entry in ipairs(spent) do
    call('LREM', lock.java_queue, '1', entry.id)
    call('ZREM', lock.java_deadlines, entry.id)
    call('HDEL', lock.state, entry.id)
  end
  if last_rank and last_rank + 0 > covered + 0 then
    add_to_line(lock, line, last_rank)
  end

  local java_waiters, places = 0, 0
  for _, entry in ipairs(line) do
    if entry.last_rank then
      places = math.max(places, place_number(entry.id))
      call('ZADD', lock.java_deadlines, digits(now() + WAITER_TTL_MS + java_waiters * JAVA_WAIT_MS), entry.id)
    else
      java_waiters = java_waiters + 1
    end
  end
  -- Java gives the two keys no TTL. Where it never comes, a process that died waiting must not leave them for ever.
  for _, key in ipairs({ lock.java_queue, lock.java_deadlines }) do
    if java_waiters > 0 then
      call('PERSIST', key)
    else
      call('PEXPIRE', key, ABANDONED_MS)
    end
  end

  if not lock.mode and line[1] and not line[1].last_rank then
    tell_java(channel_of(LOCK_CHANNEL, lock) .. ':' .. line[1].id, '0')
    if places > 0 then
      -- One that has died or was interrupted would hold up our waiters for five minutes.
      call('ZADD', lock.java_deadlines, 'LT', digits(now() + WAITER_TTL_MS), line[1].id)
    end
  end
  if sender_may_wait and places > 0 then
    notify(sender.id, { 'places', lock.key, places })
  end
end
