-- Acquire, renew and release for the common case: an exclusive lock that nobody else wants.
-- Each takes the arguments of the full operation. It returns that operation's result, or nil, having written nothing.

local uncontended = {}

-- Tokens rise for each name, so free locks can share one, until a full operation may have taken a later one.
local common_token

function uncontended.acquire(key, id, mode, lease, _, _, _, proposal)
  if mode == 'x' and call('EXISTS', key, helper_key(key, ':state')) == 0 then
    common_token = not proposal and (common_token or take_tokens(1))
    local fence = common_token or take_tokens(1, proposal)
    call('HSET', key, owner_field(id, fence, mode, request.identity), '1')
    call('PEXPIRE', key, lease)
    return fence
  end
end

function uncontended.renew(key, id, fence, mode, lease, count, adopt)
  if mode == 'x' and not adopt then
    local owner = owner_field(id, fence, mode, request.identity)
    local stored_count = redis.pcall('HGET', key, owner)
    if type(stored_count) == 'string' then
      -- The count goes first, as in renew.
      if stored_count ~= count then
        write_even_if_full(key)
        call('HSET', key, owner, count)
      end
      if lease > 0 then
        call('PEXPIRE', key, math.max(lease, call('PTTL', key)))
      end
      return true
    end
  end
end

function uncontended.release(key, id, fence, keep)
  if fence and not keep and not request.redisson and call('EXISTS', helper_key(key, ':state')) == 0 then
    return redis.pcall('HDEL', key, owner_field(id, fence, 'x', request.identity)) == 1 or nil
  end
end
