-- Makes room for a file among those that wait, which may have a number of bytes together. Answers 0 if there is none.
local file, most, keep = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])
for _, old in ipairs(redis.call('ZRANGEBYSCORE', P .. 'files', '-inf', int(now), 'LIMIT', 0, 500)) do drop_file(old) end
if redis.call('ZSCORE', P .. 'files', file) then return 1 end
if tonumber(redis.call('GET', P .. 'file_bytes') or 0) + size_of(file) > most then return 0 end
redis.call('ZADD', P .. 'files', int(now + keep), file)
redis.call('INCRBY', P .. 'file_bytes', int(size_of(file)))
return 1
