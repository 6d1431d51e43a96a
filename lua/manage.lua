-- A batch that may also look at locks, force them free and settle them. lib/batch describes KEYS, ARGV and the reply.

-- include lib/batch
-- include operations/inspect
-- include operations/force-release
-- include operations/resume
return run_batch({ resume = resume, status = status, inspect = inspect, force_release = force_release })
