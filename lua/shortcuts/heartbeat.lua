-- Keeps the sender's tickets queued behind an exclusive hold, given the first. It applies while that ticket and the
-- sender's presence are there, and no shares are. The result is that of operations/acquire, without the rank.

-- include lib/join

local function stay_in_queue(key, state, queue, id)
  local ttl, stored = call('PTTL', key), call('HMGET', state, sender.id, id, 'used')
  local _, epoch = read_presence(stored[1])
  if ttl >= 0 and epoch and stored[2] and (stored[3] or '0') == '0' and call('PEXPIRE', queue, '5000') == 1 then
    write_presence(state, epoch, '5000')
    return describe_place(ttl, epoch, '')
  end
end
