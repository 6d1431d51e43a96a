-- A lock as the other functions take it: its four keys, and while it is held its `mode`, whether that is `shared`,
-- any one `owner`, and its `ttl`. Every change keeps those true.

-- include lib/token
-- include lib/hooks

-- Id, token, mode and identity. It does not match another library's owner.
local OWNER = '^([^ :]+:[^ ]+) (%d+) ([^ ]+) (.*)'

-- Reads a key that somebody may be using for data of another type.
local function read_own_key(...)
  local stored = redis.pcall(...)
  if type(stored) == 'table' and stored.err then
    error(string.find(stored.err, 'WRONGTYPE') and 'foreign key' or stored.err, 0)
  end
  return stored
end

-- The lock whose keys begin at KEYS[at], taken to be free.
local function lock_at(at)
  common_token = nil
  return { key = KEYS[at], state = KEYS[at + 1], queue = KEYS[at + 2], leases = KEYS[at + 3], mode = nil }
end

-- Reads who holds it, and refuses a key that holds somebody's data.
local function load_lock(lock)
  if hooks.load and hooks.load(lock) then
    return lock
  end
  local owner = read_own_key('HRANDFIELD', lock.key)
  if not owner then
    lock.mode, lock.shared = nil, nil
    return lock
  end
  local mode, ttl = string.match(owner, '^[^ :]+:[^ ]+ %d+ ([^ ]+) '), call('PTTL', lock.key)
  -- Redisson's owners are "uuid:thread". Its read/write lock, which only redisson/ shares, adds a field "mode".
  local is_java = not mode and string.find(owner, '^%x+%-%x+%-%x+%-%x+%-%x+:%-?%d+$')
  if ttl == -1 or not (mode or is_java and call('HEXISTS', lock.key, 'mode') == 0) then
    error('foreign key')
  end
  lock.owner, lock.mode, lock.shared, lock.ttl = owner, mode or 'x', mode and mode ~= 'x', ttl
  return lock
end
