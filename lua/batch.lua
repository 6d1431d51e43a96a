-- The script's entry: runs the operations that a client gathered in one tick.
--
-- KEYS    the token counter, then for each operation its lock's hash, state, queue and leases
-- ARGV[1] JSON: [sender, clock, operations]. An operation is [name, ...arguments of the function of that name].
-- Result  JSON: { results, notices, mute }. A failed operation's result is { refused, detail } or { failed }.

local functions = {
  acquire = acquire,
  renew = renew,
  release = release,
  resume = resume,
  force_release = force_release,
  status = status,
  inspect = inspect,
}

local results = {}
for i, operation in ipairs(operations) do
  local k = 4 * i - 2
  local lock = { key = KEYS[k], state = KEYS[k + 1], queue = KEYS[k + 2], leases = KEYS[k + 3] }
  -- One bad key fails only its own caller.
  local ok, result = pcall(functions[operation[1]], lock, unpack(operation, 2))
  if not ok and not (type(result) == 'table' and result.refused) then
    result = { failed = type(result) == 'table' and result.err or result }
  end
  results[i] = result
end
token.save()

return cjson.encode({ results = results, notices = request.notices, mute = request.publish_refused })
