-- Fencing tokens and queue ranks: max(counter + 1, server time in microseconds).
-- The time keeps them rising when the counter is lost; the counter, when the clock steps back.

-- The counter, once it has been read, and its text if it must be written back.
local last_token, token_to_save

-- Lua's own conversion rounds to 14 digits, and %d may be 32 bits wide.
local function digits(number)
  local low = number % 1000000000
  return string.format('%d%09d', (number - low) / 1000000000, low)
end

-- Takes `count` consecutive numbers and returns the first, as text. With 0 it only looks.
-- A quorum's client may propose that number, so that its servers choose the same; it must be recent.
local function take_tokens(count, proposal)
  last_token = last_token
    or tonumber(redis.pcall('GET', KEYS[1]) or 0)
    or error({ refused = 'foreign', detail = KEYS[1] })
  local now = now_us()
  local first = math.max(last_token + 1, now)
  if proposal and last_token > 0 and proposal > last_token and proposal <= now and proposal > now - 100000 then
    first = proposal
  end
  local text = digits(first)
  if count > 0 then
    last_token = first + count - 1
    token_to_save = count == 1 and text or digits(last_token)
  end
  return text
end
