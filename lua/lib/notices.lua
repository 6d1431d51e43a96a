-- Telling clients what has happened to their tickets. The sender's notices ride on the reply; others are published.

-- include lib/sender

local function notify(client, notice)
  if client == sender.id then
    sender.notices = sender.notices or {}
    table.insert(sender.notices, notice)
  elseif type(redis.pcall('PUBLISH', sender.channel_prefix .. client, cjson.encode(notice))) == 'table' then
    notify(sender.id, { 'mute', notice[2] })
  end
end

-- The reply to one operation: its result, or with notices the JSON that a batch gives.
local function reply(result)
  return sender.notices and cjson.encode({ { result }, sender.notices }) or result
end
