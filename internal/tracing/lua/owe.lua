-- Lists the entries from ARGV[3] on, and drops those that have been due for longer than ARGV[2].
local delay, overdue = tonumber(ARGV[1]), tonumber(ARGV[2])
for i = 3, #ARGV do redis.call('ZADD', OWED, 'NX', from_now(delay), ARGV[i]) end
return redis.call('ZREMRANGEBYSCORE', OWED, '-inf', from_now(-overdue))
