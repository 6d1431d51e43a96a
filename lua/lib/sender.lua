-- The client that sent the request. ARGV[1] is "clock flags id channel-prefix", with a digit for each flag below.

local sent_at, has_reconnected, in_cluster, sender_id, channel_prefix = string.match(ARGV[1], '^(%d+) (.)(.) ([^ ]+) (.*)')
local sender = {
  id = sender_id,
  clock = sent_at, -- its own monotonic time in ms, taken before it sent the request
  reconnected = has_reconnected == '1', -- in the last few seconds
  cluster = in_cluster == '1',
  channel_prefix = channel_prefix, -- a client listens on this plus its id
  closed_ms = nil, -- for how many ms this server admits nobody; set by safety/guard
  steps_left = 200, -- bounds the queue work of one script
}

-- Subscribers of a channel on this node. `command` is NUMSUB or SHARDNUMSUB; a server may refuse either.
local function subscribers(command, channel)
  return redis.pcall('PUBSUB', command, channel)[2] or 0
end
