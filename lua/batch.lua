-- The one script: runs the operations that a client gathered in one tick. The loader fills in each "include".
--
-- KEYS     the token counter, then the hash of each operation's lock. In Cluster the helper keys follow.
-- ARGV[1]  one JSON list: the values that lib/request names, then for each operation its name, the number of
--          its arguments, and those arguments. The operation's own file describes them.
-- Result   JSON: { results, notices, mute }. A failed operation's result is { refused, detail } or { failed }.

-- include lib/request
-- include lib/token
-- include uncontended

-- Defining all these costs more than an uncontended operation does, so it is done only if one is needed.
local function define_operations()
  -- include lib/time
  -- include lib/notices
  -- include lib/holders
  -- include lib/queue
  -- include lib/redisson
  -- include lib/settle
  -- include acquire
  -- include renew
  -- include release
  -- include resume
  -- include force-release
  -- include inspect
  return {
    acquire = acquire,
    renew = renew,
    release = release,
    resume = resume,
    force_release = force_release,
    status = status,
    inspect = inspect,
  }
end

-- `locks` has what full operations have read and written of each lock so far.
local operations, locks
local function run(name, key, ...)
  local lock = locks and locks[key]
  local result = not lock and uncontended[name] and uncontended[name](key, ...)
  if result then
    return result
  end
  if not operations then
    operations, locks = define_operations(), {}
  end
  if not lock then
    local stem = helper_key(key, '')
    lock = { key = key, state = stem .. ':state', queue = stem .. ':queue', leases = stem .. ':leases' }
  end
  -- An operation that fails halfway leaves nothing to rely on.
  locks[key], common_token = nil, nil
  result = operations[name](lock, ...)
  locks[key] = lock
  return result
end

local results, count, at = {}, 0, FIRST_OPERATION
while input[at] do
  local last = at + 1 + input[at + 1]
  count = count + 1
  -- One bad key fails only its own caller.
  local ok, result = pcall(run, input[at], KEYS[count + 1], unpack(input, at + 2, last))
  if not ok and not (type(result) == 'table' and result.refused) then
    result = { failed = type(result) == 'table' and result.err or result }
  end
  results[count] = result
  at = last + 1
end

if token_to_save then
  -- This fails only where no operation could write either.
  redis.pcall('SET', KEYS[1], token_to_save)
end

return cjson.encode({ results = results, notices = request.notices, mute = request.publish_refused })
