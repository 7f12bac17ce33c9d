-- Ends a claim. From ARGV[2] on come threes: an entry, how many of its run's openings are now sent, and
-- how long until the next look at it, or -1 if it is no longer owed.
local claim = ARGV[1]
for i = 2, #ARGV, 3 do
  local entry, sent, delay = ARGV[i], tonumber(ARGV[i + 1]), tonumber(ARGV[i + 2])
  local notes = 'drover:notes:' .. run_of(entry)
  if redis.call('GET', claim_key(entry)) == claim then redis.call('DEL', claim_key(entry)) end
  -- Nothing would ever remove the notes of a run that is gone.
  if sent > tonumber(redis.call('HGET', notes, 'traced') or 0) and redis.call('EXISTS', 'drover:run:' .. run_of(entry)) == 1 then
    redis.call('HSET', notes, 'traced', ARGV[i + 1])
  end
  if delay < 0 then redis.call('ZREM', OWED, entry) else redis.call('ZADD', OWED, 'XX', from_now(delay), entry) end
end
return 0
