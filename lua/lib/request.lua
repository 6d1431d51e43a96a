-- What every operation of one request shares: who sent it, the server's clock and the notices to send.
-- All files of lua/ are joined into one script. batch.lua states its KEYS, ARGV and result.

local call = redis.call

local sender, sender_clock, operations = unpack(cjson.decode(ARGV[1]))
local request = {
  client = sender[1], -- the random id of the sending client
  identity = sender[2], -- "host pid label"
  channel_prefix = sender[3], -- a client listens on this plus its id
  cluster = sender[4],
  redisson = sender[5],
  clock = sender_clock, -- the client's own monotonic time in ms, taken before it sent the request
  steps_left = 200, -- bounds the queue work of one script; see settle
}

local HEARTBEAT_MS = 2000
local WAITER_TTL_MS = 5000

local function now_us()
  if not request.now_us then
    local time = call('TIME')
    request.now_us = time[1] * 1000000 + time[2]
  end
  return request.now_us
end

local function now_ms()
  return math.floor(now_us() / 1000)
end

-- Ends the current operation with an error that the client turns into a message.
local function refuse(code, detail)
  error({ refused = code, detail = detail })
end

local function client_of(ticket_id)
  return string.match(ticket_id, '^[^:]*')
end

-- The sender's notices ride on the reply. Those of other clients are published.
local function notify(client, notice)
  if client == request.client then
    request.notices = request.notices or {}
    request.notices[#request.notices + 1] = notice
  elseif type(redis.pcall('PUBLISH', request.channel_prefix .. client, cjson.encode(notice))) == 'table' then
    request.publish_refused = true
  end
end

-- Subscribers of a channel on this node. `command` is NUMSUB or SHARDNUMSUB; a server may refuse either.
local function subscribers(command, channel)
  return redis.pcall('PUBSUB', command, channel)[2] or 0
end
