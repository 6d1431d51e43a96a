-- Telling clients what has happened to their tickets.

local function client_of(ticket_id)
  return string.match(ticket_id, '^[^:]*')
end

local function channel_of(client)
  return request.channel_prefix .. client
end

-- The sender's notices ride on the reply. Those of other clients are published.
local function notify(client, notice)
  if client == request.client then
    request.notices = request.notices or {}
    request.notices[#request.notices + 1] = notice
  elseif type(redis.pcall('PUBLISH', channel_of(client), cjson.encode(notice))) == 'table' then
    request.publish_refused = true
  end
end

-- Subscribers of a channel on this node. `command` is NUMSUB or SHARDNUMSUB; a server may refuse either.
local function subscribers(command, channel)
  return redis.pcall('PUBSUB', command, channel)[2] or 0
end
