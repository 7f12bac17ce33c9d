-- Removes an entry of the finished stream, for every group. Retention may now remove its run.
local group, entry, id = unpack(ARGV)
redis.call('XACK', P .. 'finished', group, entry)
redis.call('XDEL', P .. 'finished', entry)
redis.call('HDEL', P .. 'run:' .. id, 'ended')
local finished = get(id, 'finished').finished
if not finished then return 'ok' end
redis.call('ZADD', P .. 'expiry', finished, id)
-- The search for journals to archive may have passed the time at which this run ended.
if tonumber(finished) <= tonumber(redis.call('HGET', P .. 'blobs:store', 'journals_seen') or 0) then
  redis.call('ZADD', P .. 'blobs:journals', 0, id)
end
return 'ok'
