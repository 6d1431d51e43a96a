-- What every operation of one request shares: who sent it, and the server's clock.

local call = redis.call

local input = cjson.decode(ARGV[1])
local request = {
  client = input[1], -- the random id of the sending client
  identity = input[2], -- "host pid label"
  channel_prefix = input[3], -- a client listens on this plus its id
  name_start = input[4], -- where a lock's name begins in its key
  cluster = input[5],
  redisson = input[6],
  clock = input[7], -- the client's own monotonic time in ms, taken before it sent the request
  reconnected = input[8], -- whether it had to reconnect in the last few seconds
  steps_left = 200, -- bounds the queue work of one script; see settle
}
local FIRST_OPERATION = 9

local time_us
local function now_us()
  if not time_us then
    local time = call('TIME')
    time_us = time[1] * 1000000 + time[2]
  end
  return time_us
end

-- Helper keys begin as the token counter's does.
local helper_prefix = string.sub(KEYS[1], 1, -#'token' - 1)
local function helper_key(key, suffix)
  return helper_prefix .. string.sub(key, request.name_start) .. suffix
end

local function owner_field(id, fence, mode, identity)
  return id .. ' ' .. fence .. ' ' .. mode .. ' ' .. identity
end

-- A script that opens with a deletion may go on writing when Redis is out of memory. This one deletes nothing.
local function write_even_if_full(key)
  call('HDEL', key, '')
end
