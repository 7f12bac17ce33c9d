-- Adds a finished trial, once. Returns nothing if the lease is lost.
local id, token, trial, item, letter, excerpt = unpack(ARGV)
if not holds(id, token) then return false end
if redis.call('SADD', key('-done', id), trial) == 1 then
  redis.call('RPUSH', key('-results', id), item)
  add_excerpt(id, letter, excerpt)
end
return 1
