-- Runs several of the operations that holds and waits are made of. lib/batch describes KEYS, ARGV and the reply.

-- include lib/batch
return run_batch()
