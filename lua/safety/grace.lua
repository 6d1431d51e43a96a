-- Reads or begins the grace after a restart or failover, in which holders write their locks back.
-- KEYS   the record of the server's last grace: "server reason began length"
-- ARGV   what identifies the server now, or "?" if nothing does; then, to begin a grace, its reason and length in ms
-- Reply  "ms-left reason", or nothing if there is no grace

-- include lib/token

local stored = redis.pcall('GET', KEYS[1])
local server, reason, began, length = string.match(type(stored) == 'string' and stored or '', '^(%S+) (%a+) (%d+) (%d+)$')
-- Every client notices the same event at its own time, and must not begin its grace anew.
local is_current = server == ARGV[1] and (server ~= '?' or began + length > now())
if ARGV[2] and not (is_current and length + 0 >= ARGV[3] + 0) then
  reason, began, length = is_current and reason or ARGV[2], is_current and began or digits(now()), ARGV[3]
  -- A script that opens with a deletion may go on writing when Redis is out of memory.
  call('DEL', KEYS[1])
  call('SET', KEYS[1], ARGV[1] .. ' ' .. reason .. ' ' .. began .. ' ' .. length)
elseif not is_current then
  return false
end
-- A clock that has stepped back must not make it longer.
local left = math.min(began + length - now(), length)
return left > 0 and left .. ' ' .. reason
