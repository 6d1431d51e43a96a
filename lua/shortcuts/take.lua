-- Takes an exclusive lock that nobody holds or waits for. The arguments and result are those of operations/acquire;
-- like every shortcut, it returns nothing and writes nothing where it does not apply.

-- include lib/token
-- include lib/hold

local function take_if_free(key, state, id, lease, identity, mode, _, rank, _, proposal)
  -- A ticket with a rank is back after its queue has lapsed, and others may have been ahead of it.
  if (not mode or mode == 'x' and (rank or '') == '') and call('EXISTS', key, state) == 0 then
    local token = not proposal and common_token or take_tokens(1, proposal)
    common_token = not proposal and token
    write_hold(key, id, token, 'x', identity, lease)
    return token
  end
end
