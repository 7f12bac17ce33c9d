-- Indexes some of the runs that an earlier version has ended, and drops the entries of those that it has
-- removed: see "Kinds" in the prelude. Answers with 1 if there may be more to do.
local limit = tonumber(ARGV[1])
local mark = index_mark()

-- A run that is settled moves from the stream to the expiry set, with the time of its end. So the mark
-- in that set moves only while the stream has nothing new.
local unsettled = unsettled_after(mark, limit)
for _, entry in ipairs(unsettled) do index_run(entry[2][2]) end
if #unsettled > 0 then redis.call('HSET', P .. 'indexed', 'entry', unsettled[#unsettled][1]) end
if #unsettled == limit then return 1 end

local ended = redis.call('ZRANGEBYSCORE', P .. 'expiry', '(' .. mark.time, int(clock()), 'WITHSCORES', 'LIMIT', 0, limit)
if #ended > 0 then
  -- The mark is a time, so it must pass all the runs that ended then.
  local last = int(tonumber(ended[#ended]))
  for _, id in ipairs(redis.call('ZRANGEBYSCORE', P .. 'expiry', '(' .. mark.time, last)) do index_run(id) end
  redis.call('HSET', P .. 'indexed', 'time', last)
end
if #ended == 2 * limit then return 1 end

local function oldest_in(index) return tonumber(redis.call('ZRANGE', P .. index, 0, 0, 'WITHSCORES')[2] or '') end

-- An entry that is older than every kept run is that of a removed one.
local gone_up_to = (oldest_in('runs') or clock()) - 1
for _, family in ipairs({ 'runs:kind', 'runs:source_id' }) do
  local names = due(family .. 's', gone_up_to, limit)
  for _, name in ipairs(names) do
    local gone = due(family .. ':' .. name, gone_up_to, limit)
    for _, id in ipairs(gone) do redis.call('ZREM', P .. family .. ':' .. name, id) end
    if #gone == limit then return 1 end
    local oldest = oldest_in(family .. ':' .. name)
    if oldest then redis.call('ZADD', P .. family .. 's', int(oldest), name) else redis.call('ZREM', P .. family .. 's', name) end
  end
  if #names == limit then return 1 end
end
return 0
