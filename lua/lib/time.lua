-- The protocol's timing. The client has the same heartbeat.

local HEARTBEAT_MS = 2000
local WAITER_TTL_MS = 5000

local function now_ms()
  return math.floor(now_us() / 1000)
end
