-- One read/write lock with Java's. That one looks only at the hash's field `mode`, "read" or "write", so our
-- readers and writers keep the field too. The id of a writer's ticket ends in "-write".
--
-- A Java reader that leaves sets the hash's TTL by a timeout key of each other field, and deletes the hash if it
-- finds none. One field, READERS, stands for all of ours, so that its timeout key can be declared.

-- include redisson/turns

local READERS = 'baton'
local JAVA_ID = '^%x+%-%x+%-%x+%-%x+%-%x+:%-?%d+'

-- Java's reader has the same field as its plain holder. This tells the client which it is.
local function describe_owner(lock, owner)
  return lock.java_mode and string.find(owner, JAVA_ID .. '$') and owner .. ' r' or owner
end

local function load_read_write(lock)
  local java_mode = redis.pcall('HGET', lock.key, 'mode')
  lock.java_mode = (java_mode == 'read' or java_mode == 'write') and java_mode
  if not lock.java_mode then
    return false
  end
  local owner, is_exclusive
  for _, field in ipairs(call('HRANDFIELD', lock.key, '4')) do
    local mode = select(3, string.match(field, OWNER))
    local is_owner = field ~= 'mode' and field ~= READERS
    if is_owner and not (mode or string.find(field, JAVA_ID)) then
      error('foreign key')
    elseif is_owner and not is_exclusive then
      owner, is_exclusive = field, mode and mode ~= 'r' or string.find(field, JAVA_ID .. ':write$')
    end
  end
  lock.ttl = call('PTTL', lock.key)
  if not owner or lock.ttl == -1 then
    error('foreign key')
  end
  lock.shared = java_mode == 'read' and not is_exclusive
  lock.owner, lock.mode = describe_owner(lock, owner), lock.shared and 'r' or 'x'
  if lock.shared and call('HEXISTS', lock.key, READERS) == 1 then
    -- Java's watchdog sets the hash's TTL to its own lease, even if ours is longer.
    lock.ttl = math.max(lock.ttl, share_left(lock, '-1') or 0)
  end
  return true
end

local function write_java_mode(lock, id, token, mode)
  if lock.java_mode and call('HEXISTS', lock.key, READERS) == 0 then
    -- Only Java reads, so any shares on record belong to a hash that has gone.
    call('UNLINK', lock.leases)
  end
  if mode == 'r' then
    lock.java_mode = 'read'
    call('HSET', lock.key, 'mode', 'read', READERS, '1')
  elseif string.find(id, ':%w+%-write') or token == lock.removed_writer then
    lock.java_mode = 'write'
    call('HSET', lock.key, 'mode', 'write')
  end
end

local function remove_from_read_write(lock, owner)
  if not lock.java_mode then
    return remove_plainly(lock, owner)
  end
  local is_stored = call('HEXISTS', lock.key, owner)
  local has_readers = call('HEXISTS', lock.key, READERS)
  local others = call('HLEN', lock.key) - 1 - has_readers - is_stored
  local our_others = has_readers * (call('ZCARD', lock.leases) - (call('ZSCORE', lock.leases, owner) and 1 or 0))
  if has_readers == 1 and (our_others == 0 or others == 0) then
    call('HDEL', lock.key, READERS)
    call('DEL', lock.readers_timeout)
  end
  if others == 0 then
    -- Left alone, it would keep everybody out.
    call('HDEL', lock.key, 'mode')
  end

  local ttl, token = lock.ttl, select(2, string.match(owner, OWNER))
  if token then
    -- A hold that comes back under another id keeps its token, and must keep its kind.
    lock.removed_writer = lock.java_mode == 'write' and token
    remove_plainly(lock, owner)
  else
    call('HDEL', lock.key, owner)
  end
  if others > our_others then
    -- The deadlines of Java's readers are in keys that this script cannot declare, so the hash keeps its whole TTL.
    call('PEXPIRE', lock.key, math.max(ttl, 1))
  end
  load_lock(lock)
end

-- After each operation: makes the timeout key, and the hash, last as long as our readers.
local function keep_readers(lock)
  if lock.java_mode ~= 'read' then
    return
  end
  local left = call('HEXISTS', lock.key, READERS) == 1 and share_left(lock, '-1')
  if left then
    -- PEXPIRE comes first so that this works when Redis is out of memory.
    call('PEXPIRE', lock.key, math.max(lock.ttl, left))
    call('SET', lock.readers_timeout, '1', 'PX', left)
  elseif call('EXISTS', lock.queue) == 0 then
    -- Only Java reads, and its release would leave this behind.
    call('UNLINK', lock.state)
  end
end
