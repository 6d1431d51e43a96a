-- Renews one exclusive hold.
-- KEYS   the lock's hash
-- ARGV   owner, lease and count, as in operations/renew
-- Reply  "held", or "ask" if a batch must run that operation

-- include shortcuts/renew
return renew_if_stored(KEYS[1], ARGV[1], ARGV[2], ARGV[3]) or 'ask'
