-- Answers with JSON: runs by state, running runs by worker, each queue's backlog,
-- and the runs that are parked. The arguments are the queues that workers serve.
local now = clock()
local runs, holding, queues = {}, {}, {}

for _, state in ipairs({ 'queued', 'running', 'succeeded', 'failed', 'cancelled' }) do
  runs[state] = redis.call('ZCARD', P .. 'runs:state:' .. state)
end
for _, id in ipairs(redis.call('ZRANGE', P .. 'leases', 0, -1)) do
  local worker = get(id, 'worker').worker
  if worker then holding[worker] = (holding[worker] or 0) + 1 end
end

local function measure(queue)
  if not queue or queues[queue] then return end
  -- A run that has been put off, as for a full quota, has no use for another worker until its time comes.
  local depth, first = redis.call('ZCARD', P .. 'waiting:' .. queue) + redis.call('ZCOUNT', P .. 'resume:' .. queue, '-inf', int(now)), now
  for _, key in ipairs({ P .. 'waiting:' .. queue, P .. 'resume:' .. queue }) do
    first = math.min(first, tonumber(redis.call('ZRANGE', key, 0, 0, 'WITHSCORES')[2] or now))
  end
  queues[queue] = { depth = depth, oldest_ms = math.floor((now - first) / 1000) }
end

for _, queue in ipairs(ARGV) do measure(queue) end
for _, queue in ipairs(redis.call('SMEMBERS', 'asynq:queues')) do measure(queue) end
-- asynq knows nothing of a queue that runs were only moved to. If no one serves
-- it, those runs are soon the oldest that wait, and are found here.
for _, id in ipairs(redis.call('ZRANGE', P .. 'runs:state:queued', 0, 99)) do measure(get(id, 'queue').queue) end

local over_budget, unsupported = 0, 0
for _, queue in ipairs(redis.call('SMEMBERS', P .. 'held:queues')) do
  over_budget = over_budget + redis.call('ZCARD', P .. 'held:queue:' .. queue)
end
for _, member in ipairs(redis.call('SMEMBERS', P .. 'held:features')) do
  unsupported = unsupported + redis.call('ZCARD', P .. 'held:features:' .. member)
end

local outages, for_models, for_workers = {}, 0, 0
for _, stored in ipairs(redis.call('HVALS', P .. 'live:outages')) do
  if not is_unwanted(cjson.decode(stored)) then outages[#outages + 1] = stored end
end
for _, member in ipairs(redis.call('HKEYS', P .. 'held:outage')) do
  for_models = for_models + redis.call('ZCARD', P .. 'held:outage:' .. member)
end
for _, member in ipairs(redis.call('HKEYS', P .. 'held:unfit')) do
  local key, needs = P .. 'held:unfit:' .. member, cjson.decode(member)
  if anyone_fit(needs) then
    -- These runs only lack a free slot.
    measure(needs[1])
    local backlog, first = queues[needs[1]], tonumber(redis.call('ZRANGE', key, 0, 0, 'WITHSCORES')[2] or now)
    backlog.depth = backlog.depth + redis.call('ZCARD', key)
    backlog.oldest_ms = math.max(backlog.oldest_ms, math.floor((now - first) / 1000))
  else
    for_workers = for_workers + redis.call('ZCARD', key)
  end
end

return cjson.encode({ for_models = for_models, for_workers = for_workers, outages = outages,
  over_budget = over_budget, unsupported = unsupported, runs = runs, holding = holding, queues = queues })
