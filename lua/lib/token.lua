-- Fencing tokens and queue ranks: max(counter + 1, server time in microseconds).
-- The time keeps them rising when the counter is lost; the counter, when the clock steps back.

-- The number that would be taken next, once it has been read, and whether it must be written back.
local next_token, token_changed

-- Lua's own conversion rounds to 14 digits, and %d may be 32 bits wide.
local function digits(number)
  local low = number % 1000000000
  return string.format('%d%09d', (number - low) / 1000000000, low)
end

-- Takes `count` consecutive numbers and returns the first, as text.
local function take_tokens(count)
  if not next_token then
    local last = tonumber(redis.pcall('GET', KEYS[1]) or 0) or error({ refused = 'foreign', detail = KEYS[1] })
    next_token = math.max(last + 1, now_us())
  end
  next_token, token_changed = next_token + count, token_changed or count > 0
  return digits(next_token - count)
end
