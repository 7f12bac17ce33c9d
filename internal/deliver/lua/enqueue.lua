local id, body, longest, files = ARGV[1], ARGV[2], tonumber(ARGV[3]), ARGV[4]
local key = P .. 'message:' .. id
if redis.call('EXISTS', key) == 1 then return 'known' end

redis.call('HSET', key, 'body', body, 'created', int(now), 'open', #ARGV - 4)
if files ~= '' then redis.call('HSET', key, 'files', files) end
redis.call('PEXPIRE', key, int(KEEP_UNSENT))
for i = 5, #ARGV do
  local target = ARGV[i]
  save(id, target, { state = 'pending', attempts = 0, parts = 0 })
  if redis.call('RPUSH', P .. 'line:' .. target, id) > longest then
    conclude(redis.call('LPOP', P .. 'line:' .. target), target, 'failed', 'dropped: ' .. longest .. ' newer messages wait for this target')
  end
  if redis.call('ZADD', P .. 'due', 'NX', int(now), target) == 1 then publish(P .. 'due', '') end
end
return 'new'
