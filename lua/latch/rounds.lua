-- What is stored about a latch. A round lasts from the setting of a count until it is zero or deleted.
-- `receipts` is a sorted set of what has happened lately, by when that may be forgotten: the answers to requests,
-- and how rounds have ended. `waiters` is a sorted set of clients, by when they lapse.

-- include lib/lock
-- include lib/notices

-- src/stores/redis/protocol/latches.ts has the same number.
local RECEIPT_MS = 60000

local function latch_at(at)
  return { key = KEYS[at], receipts = KEYS[at + 1], waiters = KEYS[at + 2], marker = KEYS[at + 3] }
end

-- Adds to one of the two sets, and takes out a few members whose time is up.
local function add_for(ms, set, member)
  -- A script that opens with a deletion, even of nothing, may go on writing when Redis is out of memory.
  call('ZREM', set, member, unpack(call('ZRANGEBYSCORE', set, '-inf', digits(now() - 1), 'LIMIT', 0, 4)))
  call('ZADD', set, digits(now() + ms), member)
  call('PEXPIRE', set, ms)
end

-- Which of two results a request or a round has had, if any.
local function find_receipt(latch, id, one, other)
  return call('ZSCORE', latch.receipts, id .. ' ' .. one) and one
    or call('ZSCORE', latch.receipts, id .. ' ' .. other) and other
end

-- Runs `change` once for a request, however often that arrives. Returns "yes" or "no" as it did the first time,
-- or "late" if the receipt may be gone by now.
local function change_once(latch, id, deadline, change)
  local answer = find_receipt(latch, id, 'yes', 'no')
  if not answer and now() >= tonumber(deadline) then
    return 'late'
  end
  answer = answer or change() and 'yes' or 'no'
  -- The write also gives a WAIT that follows a repeated request something to wait for.
  add_for(RECEIPT_MS, latch.receipts, id .. ' ' .. answer)
  return answer
end

-- A key that is absent says nothing of why, so waiters go by the receipt. `outcome` is "zero" or "deleted".
local function end_round(latch, outcome)
  call('UNLINK', latch.key, latch.marker)
  if latch.round then
    add_for(RECEIPT_MS, latch.receipts, latch.round .. ' ' .. outcome)
  end
  for _, client in ipairs(call('ZRANGE', latch.waiters, 0, -1)) do
    notify(client, { 'wake', latch.key, 0 })
  end
  call('UNLINK', latch.waiters)
end
