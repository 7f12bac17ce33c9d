-- Stores the excerpts from ARGV[5] on after the batch's first few, in place of any later ones, and keeps them all for
-- that many milliseconds. If it lacks some of the first, it stores none. Returns how many it then has.
local id, after, keep, letters = ARGV[1], tonumber(ARGV[2]), ARGV[3], ARGV[4]
local list, statuses = key('-excerpts', id), key('-statuses', id)
local stored = redis.call('LLEN', list)
if stored < after then return stored end
if after == 0 then
  redis.call('DEL', list, statuses)
elseif stored > after then
  redis.call('LTRIM', list, 0, after - 1)
  redis.call('SET', statuses, redis.call('GETRANGE', statuses, 0, after - 1))
end
for i = 5, #ARGV do add_excerpt(id, string.sub(letters, i - 4, i - 4), ARGV[i]) end
if keep ~= '0' then keep_excerpts(id, keep) end
return after + #ARGV - 4
