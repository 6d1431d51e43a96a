-- Runs the operations that a client gathered in one tick, in order.
-- KEYS   the token counter, then for each operation its lock's hash, state, queue and leases
-- ARGV   the sender (lib/sender), and a JSON list of groups. A group is operations that differ only in their
--        first argument: [name, the first argument of each, the other arguments]
-- Reply  JSON: [results, notices]. The result of an operation that failed is { failed = message }

-- include shortcuts/take
-- include shortcuts/renew
-- include shortcuts/release
-- include shortcuts/heartbeat
-- include operations/acquire
-- include operations/renew
-- include operations/release

-- `run_in_full`, if it is given, runs each operation in place of the shortcuts.
local function run_batch(run_in_full)
  local keys, results, done = KEYS, {}, 0

  -- Runs a group's operations up to the batch's `last`.
  local function run(name, firsts, last, ...)
    for index = done + 1, last do
      local at, first, result = 4 * index - 2, firsts[#firsts - last + index], nil
      if run_in_full and name ~= 'heartbeat' then
        result = run_in_full(name, at, first, ...)
      elseif name == 'acquire' then
        result = take_if_free(keys[at], keys[at + 1], first, ...) or acquire(load_lock(lock_at(at)), first, ...)
      elseif name == 'release' then
        local removed, is_done = remove_if_stored(keys[at], keys[at + 1], first)
        if removed and not is_done then
          serve_queue(lock_at(at))
        end
        result = removed and 'released' or release(load_lock(lock_at(at)), first, ...)
      elseif name == 'renew' then
        result = renew_if_stored(keys[at], first, ...) or renew(load_lock(lock_at(at)), first, ...)
      else
        -- The shortcut would skip the hook.
        result = not hooks.finish and stay_in_queue(keys[at], keys[at + 1], keys[at + 2], first) or 'ask'
      end
      results[index], done = result, index
    end
  end

  for _, group in ipairs(cjson.decode(ARGV[2])) do
    local last = done + #group[2]
    while done < last do
      -- One bad key fails only its own caller.
      local ok, failure = pcall(run, group[1], group[2], last, unpack(group[3]))
      if not ok then
        done = done + 1
        results[done] = { failed = type(failure) == 'table' and failure.err or failure }
      end
    end
  end
  return cjson.encode({ results, sender.notices })
end
