-- Answers with the ids and times of creation of runs that may match a filter, in no order. They include the
-- newest count of those that do, from the time highest down to lowest: see "Kinds" in the prelude.
-- It writes nothing, so that lists work while Redis refuses writes.
local highest, lowest, count, fallback, source_id = ARGV[1], ARGV[2], tonumber(ARGV[3]), ARGV[4], ARGV[5]
local state, fault, origin = ARGV[6], ARGV[7], { unpack(ARGV, 8, 10) }

-- While more runs than this are not indexed yet, the fallback is read: an index that every version keeps.
local MAX_UNINDEXED = 1000

local function unindexed_runs()
  local mark = index_mark()
  local ids = redis.call('ZRANGEBYSCORE', P .. 'expiry', '(' .. mark.time, '+inf', 'LIMIT', 0, MAX_UNINDEXED + 1)
  for _, entry in ipairs(unsettled_after(mark, MAX_UNINDEXED + 1)) do ids[#ids + 1] = entry[2][2] end
  return ids
end

local function allows(wanted, value) return wanted == '' or wanted == value end

local function is_wanted(kind)
  local its_state, its_fault, its_origin = string.match(kind, KIND)
  if not allows(state, its_state) or not allows(fault, its_fault) then return false end
  its_origin = cjson.decode(its_origin)
  return allows(origin[1], its_origin[1]) and allows(origin[2], its_origin[2]) and allows(origin[3], its_origin[3])
end

-- indexes returns those that together hold every indexed or open run that matches.
local function indexes()
  local keys, size = {}, 0
  for _, kind in ipairs(redis.call('ZRANGE', P .. 'runs:kinds', 0, -1)) do
    if is_wanted(kind) then
      keys[#keys + 1] = P .. 'runs:kind:' .. kind
      if source_id ~= '' then size = size + redis.call('ZCARD', keys[#keys]) end
    end
  end
  local of_source = P .. 'runs:source_id:' .. source_id
  if source_id ~= '' and redis.call('ZCARD', of_source) < size then keys = { of_source } end
  if state == '' and fault == '' then
    keys[#keys + 1] = P .. 'runs:state:queued'
    keys[#keys + 1] = P .. 'runs:state:running'
  end
  return keys
end

local unindexed = unindexed_runs()
if #unindexed > MAX_UNINDEXED then return redis.call('ZREVRANGEBYSCORE', fallback, highest, lowest, 'WITHSCORES', 'LIMIT', 0, count) end

local newest, seen = {}, {}

local function add(id, created)
  if not seen[id] then newest[#newest + 1] = { id = id, created = tonumber(created) } end
  seen[id] = true
end

-- trim drops what is too old for the answer, and spares the next index from giving any more of that.
local function trim()
  if #newest < count then return end
  table.sort(newest, function(a, b) return a.created > b.created end)
  while newest[#newest].created < newest[count].created do table.remove(newest) end
  lowest = int(newest[count].created)
end

for _, id in ipairs(unindexed) do
  local created = tonumber(get(id, 'created').created or '')
  if created and (highest == '+inf' or created <= tonumber(highest)) and (lowest == '-inf' or created >= tonumber(lowest)) then add(id, created) end
end
for _, key in ipairs(indexes()) do
  local entries = redis.call('ZREVRANGEBYSCORE', key, highest, lowest, 'WITHSCORES', 'LIMIT', 0, count)
  for i = 1, #entries, 2 do add(entries[i], entries[i + 1]) end
  if #entries > 0 then trim() end
end

local reply = {}
for i, run in ipairs(newest) do reply[2 * i - 1], reply[2 * i] = run.id, int(run.created) end
return reply
