-- The budget that a run shares with the work that its agent creates, over all generations.
--
--   shared:RUN  hash  max_tokens, max_cost, tokens and cost, and for each model call in progress
--                     the field "RUN TOKEN NUMBER", with the most that it can use as "TOKENS COST"
--
-- It outlives its run, since a cron job may spend from it for months.
local RETENTION_DAYS = 400

local function key_of(owner) return P .. 'shared:' .. owner end

local function keep(owner) redis.call('EXPIRE', key_of(owner), RETENTION_DAYS * 24 * 3600) end

-- share sets the limits of the run's own budget. At first it also counts what the run has spent.
function steps.share(id, max_tokens, max_cost, tokens, cost)
  allow_past_maxmemory()
  redis.call('HSETNX', key_of(id), 'tokens', tokens)
  redis.call('HSETNX', key_of(id), 'cost', cost)
  redis.call('HSET', key_of(id), 'max_tokens', max_tokens, 'max_cost', max_cost)
  keep(id)
  return 'ok'
end

-- open is share for a run that goes on spending. Answers with the fence's verdict.
function steps.open(id, worker, token, ...)
  local verdict = fence(load(id), worker, token)
  if verdict ~= 'ok' then return verdict end
  steps.share(id, ...)
  set(id, 'shares', '1')
  return verdict
end

-- reserve lets a call start if the budget would still have room after every call in progress had used
-- the most that it can. Answers with 'ok', 'wait', 'gone', or the limit that is used up.
function steps.reserve(owner, call, most)
  local key, stored = key_of(owner), redis.call('HGETALL', key_of(owner))
  if #stored == 0 then return 'gone' end
  allow_past_maxmemory()
  local budget, tokens, cost = {}, 0, 0
  for i = 1, #stored, 2 do
    local field, value = stored[i], stored[i + 1]
    local id, token = string.match(field, '^(%S+) (%d+) ')
    local run = id and get(id, 'state', 'token')
    if not id then
      budget[field] = tonumber(value)
    elseif field == call then
      return 'ok'
    elseif run.state == 'running' and run.token == token then
      local most_tokens, most_cost = string.match(value, '^(%d+) (%d+)$')
      tokens, cost = tokens + most_tokens, cost + most_cost
    else
      redis.call('HDEL', key, field)
    end
  end
  local limit = used_up_limit(budget.max_tokens, budget.max_cost, budget.tokens, budget.cost)
  if limit then return limit end
  if used_up_limit(budget.max_tokens, budget.max_cost, budget.tokens + tokens, budget.cost + cost) then return 'wait' end
  redis.call('HSET', key, call, most)
  return 'ok'
end

-- charge ends a call. One that is sent twice is charged once.
function steps.charge(owner, call, tokens, cost)
  if redis.call('HDEL', key_of(owner), call) == 1 then
    redis.call('HINCRBY', key_of(owner), 'tokens', tokens)
    redis.call('HINCRBY', key_of(owner), 'cost', cost)
    keep(owner)
  end
  return 'ok'
end

return run_step()
