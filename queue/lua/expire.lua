-- Removes the runs that ended longer ago than the retention, and the entries of
-- workspaces that were dropped as long ago. Answers with how many runs it looked at.
local retention, limit, features = tonumber(ARGV[1]), ARGV[2], ARGV[3]
local cutoff = clock() - retention
local MINUTE = 60000000

redis.call('ZREMRANGEBYSCORE', P .. 'dropped', '-inf', int(cutoff))
local ids, latest = due('expiry', cutoff, limit), 0
for _, id in ipairs(ids) do
  local run = get(id, 'requires', 'finished')
  if missing_feature(run.requires, features) then
    -- The run may own data that only a later version knows how to remove.
    redis.call('ZADD', P .. 'expiry', int(cutoff + MINUTE), id)
  else
    delete_run(id)
    latest = math.max(latest, tonumber(run.finished or 0))
  end
end
for _, minute in ipairs(due('tallies', cutoff - MINUTE, limit)) do
  redis.call('DEL', P .. 'tally:' .. minute)
  redis.call('ZREM', P .. 'tallies', minute)
  latest = math.max(latest, tonumber(minute) + MINUTE)
end
if latest > 0 and latest > tonumber(redis.call('GET', P .. 'expired') or 0) then redis.call('SET', P .. 'expired', int(latest)) end
return #ids
