-- Opens a batch, and forgets its earlier results, which the handover's files bring again.
-- Returns 0 if another handover of it is open.
local id, handover, files, record, created = unpack(ARGV)
local state = key('-handover', id)
if redis.call('HGET', state, 'id') == handover then return 1 end
if redis.call('ZSCORE', open, id) then return 0 end

redis.call('SET', key('', id), record)
redis.call('ZADD', 'drover:batches', created, id)
redis.call('DEL', key('-results', id), key('-done', id), key('-excerpts', id), key('-statuses', id), state)
redis.call('HSET', state, 'id', handover, 'files', files)
redis.call('SET', key('-pulse', id), '')
redis.call('ZADD', open, 0, id)
publish(channel, '')
return 1
