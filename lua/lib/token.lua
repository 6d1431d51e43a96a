-- Fencing tokens and queue ranks: max(counter + 1, server time in microseconds).
-- The time keeps them rising when the counter is lost; the counter, when the clock steps back.

local token = {}

-- Lua's own conversion rounds to 14 digits, and %d may be 32 bits wide.
local function digits(number)
  local low = number % 1000000000
  return string.format('%d%09d', (number - low) / 1000000000, low)
end

-- The number that would be taken next.
function token.peek()
  if not token.next then
    local stored = redis.pcall('GET', KEYS[1])
    token.next = math.max((tonumber(stored or 0) or refuse('foreign', KEYS[1])) + 1, now_us())
  end
  return token.next
end

function token.raise(floor)
  token.next, token.changed = math.max(token.peek(), floor + 1), true
end

-- Takes `count` consecutive numbers and returns the first, as text.
function token.take(count)
  local first = token.next or token.peek()
  token.next, token.changed = first + count, true
  return digits(first)
end

-- Runs once, after all operations. It fails only where no operation could write either.
function token.save()
  if token.changed then
    redis.pcall('SET', KEYS[1], digits(token.next - 1))
  end
end
