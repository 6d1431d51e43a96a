-- Runs one release. KEYS, ARGV and the reply are as in scripts/acquire, with the arguments of operations/release.

-- include shortcuts/release
local removed, is_done = remove_if_stored(KEYS[2], KEYS[3], ARGV[2])
if is_done then
  return 'released'
end

-- include lib/serve
if removed then
  serve_queue(lock_at(2))
  return reply('released')
end

-- include operations/release
return reply(release(load_lock(lock_at(2)), ARGV[2], ARGV[3]))
