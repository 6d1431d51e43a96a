-- One rising series of tokens with Java's fenced lock, which counts in a key for each name. That key never expires,
-- so it is left to Java to make it: we would leave one behind for every name.

-- include lib/token

local function read_java_counter(lock)
  local stored = redis.pcall('GET', lock.java_token)
  local counter = type(stored) == 'string' and tonumber(string.match(stored, '^%d+$') or '')
  -- Lua and JavaScript cannot count on from a number near 2^53.
  lock.java_counter = counter and counter < 2 ^ 52 and counter
  if lock.java_counter and counter >= take_tokens(0) + 0 then
    last_token = counter
  end
end

local function raise_java_counter(lock, token)
  local last_reserved = token + RELAY_TURNS - 1
  if lock.java_counter and lock.java_counter < last_reserved then
    lock.java_counter = last_reserved
    call('SET', lock.java_token, digits(last_reserved))
  end
end
