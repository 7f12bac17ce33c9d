-- Stores a run. Answers with 'new' or 'known' and the run's record, or with 'full' or 'missing'.
-- The run keeps the blobs, which are listed with commas. Its journal starts with the entries from ARGV[16] on.
local id, job, queue, source, key, workspace, settle, full, profile, account, exempt, requires, blobs = unpack(ARGV, 1, 13)
local origin, source_id = ARGV[14], ARGV[15]

if key ~= '' then
  local known = redis.call('GET', P .. 'key:' .. key)
  if known and known ~= id and redis.call('EXISTS', P .. 'run:' .. known) == 1 then
    return { 'known', unpack(record(known)) }
  end
end
if redis.call('EXISTS', P .. 'run:' .. id) == 1 then return { 'new', unpack(record(id)) } end
if full == '1' then return { 'full' } end
local names = {}
for name in string.gmatch(blobs, '[^,]+') do names[#names + 1] = name end
if not blobs_exist(names) then return { 'missing' } end

local now = int(clock())
set(id, 'id', id, 'job', job, 'source', source, 'state', 'queued', 'queue', queue, 'created', now)
set_origin(id, origin, source_id)
if key ~= '' then
  set(id, 'key', key)
  redis.call('SET', P .. 'key:' .. key, id)
end
keep_blobs('run:' .. id, names)
for i = 16, #ARGV do redis.call('RPUSH', P .. 'journal:' .. id, ARGV[i]) end
if #ARGV >= 16 then set(id, 'copied', '1') end
if workspace ~= '' then set(id, 'workspace', workspace) end
if account ~= '' then set(id, 'account', account) end
if requires ~= '' then set(id, 'requires', requires) end
if exempt == '1' then set(id, 'exempt', '1') end
if settle == '1' then set(id, 'settle', '1') end
-- A batch's trials stay out of a profile's history, where one could find another's answer.
if source ~= 'batch' then
  profile = profile == '' and 'default' or string.lower(profile)
  set(id, 'profile', profile)
  redis.call('ZADD', P .. 'runs:profile:' .. profile, now, id)
end
if is_private(queue) then redis.call('SADD', P .. 'private', id) end
for _, index in ipairs({ 'runs', 'runs:state:queued', 'runs:source:' .. source, 'waiting:' .. queue }) do
  redis.call('ZADD', P .. index, now, id)
end
return { 'new', unpack(record(id)) }
