-- A batch without shortcuts. It also runs the rare operations, and everything that needs safety/guard.
-- lib/batch describes KEYS, ARGV and the reply.

-- include lib/batch
-- include operations/inspect
-- include operations/force-release
-- include operations/move
-- include safety/guard

local OPERATIONS = {
  acquire = acquire, renew = renew, release = release, move = move, write_back = write_back,
  status = status, inspect = inspect, force_release = force_release,
  -- For when an earlier script has stopped at its bound of work.
  settle = function(lock) return settle(lock) or false end,
}

return run_batch(function(name, at, ...)
  if name == 'latch' then
    -- Included here, so that the operations on locks do not pay for making its functions.
    -- include latch/operation
    return use_latch(latch_at(at), ...)
  end
  local lock = lock_at(at)
  if hooks.read then
    hooks.read(lock, at)
  end
  local operation = hooks.operations and hooks.operations[name] or OPERATIONS[name]
  local result = run_guarded(name, operation, load_lock(lock), ...)
  if hooks.finish then
    hooks.finish(lock, name)
  end
  return result
end)
