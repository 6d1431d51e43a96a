-- Runs everything for a client that shares its locks with Java's Redisson: scripts/general with lib/hooks filled in.
-- KEYS   as there, with four more for each operation after ours: see redisson/lock

-- include redisson/read-write
-- include redisson/tokens
-- include redisson/fair-queue
-- include redisson/inspect
-- include redisson/latch

hooks = {
  read = function(lock, at)
    add_java_keys(lock, at)
    read_java_counter(lock)
  end,
  load = load_read_write,
  admits = is_our_turn,
  closed_for = yield_left,
  added = function(lock, id, token, mode)
    raise_java_counter(lock, token)
    write_java_mode(lock, id, token, mode)
  end,
  remove = remove_from_read_write,
  freed = offer_to_java,
  downgraded = wake_java_readers_and_writers,
  finish = function(lock, name)
    if name ~= 'status' and name ~= 'inspect' then
      keep_readers(lock)
      keep_places(lock, name == 'acquire')
    end
  end,
  operations = { inspect = inspect_with_java, settle = settle_after_java },
  counter = java_counter,
}

-- include scripts/general
