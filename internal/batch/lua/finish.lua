-- Closes a batch, and keeps it for that many milliseconds. Returns nothing if the lease is lost.
local id, token, record, keep = unpack(ARGV)
if not holds(id, token) then return false end
redis.call('ZREM', open, id)
redis.call('DEL', key('-pulse', id), key('-done', id))
redis.call('SET', key('', id), record, 'PX', keep)
redis.call('PEXPIRE', key('-results', id), keep)
redis.call('PEXPIRE', key('-handover', id), keep)
keep_excerpts(id, keep)
return 1
