-- Budgets that runs share. Every script has this after the prelude. Costs are
-- billionths of a dollar, a limit of 0 is none, and days are those of UTC.
--
--   today               hash  day, and the tokens and cost of that day
--   spending            hash  HOUR:tokens and HOUR:cost, for each hour of the last month
--   account:NAME        hash  max_tokens, max_cost, tokens and cost
--   accounts            zset  their names, by when each was last opened
--   held:queue:QUEUE    zset  runs that are parked for the daily budget
--   held:queues         set   the queues that have such runs
--   held:account:NAME   zset  runs that are parked for that account's budget
--
-- The hash sweep, which the reaper reads anyway, has a field for each member of
-- held:queues. So the reaper sends no extra command while nothing is parked.

local function today() return int(math.floor(clock() / 86400000000)) end

-- used_up_limit describes the limit that is used up, if one is.
local function used_up_limit(max_tokens, max_cost, tokens, cost)
  max_tokens, max_cost = tonumber(max_tokens or 0), tonumber(max_cost or 0)
  if max_cost > 0 and tonumber(cost or 0) >= max_cost then
    return string.format(max_cost % 10000000 == 0 and '$%.2f' or '$%.4f', max_cost / 1000000000)
  end
  if max_tokens > 0 and tonumber(tokens or 0) >= max_tokens then return int(max_tokens) .. ' tokens' end
end

local function day_spent(max_tokens, max_cost)
  if max_tokens == '0' and max_cost == '0' then return nil end
  local day = redis.call('HMGET', P .. 'today', 'day', 'tokens', 'cost')
  local limit = day[1] == today() and used_up_limit(max_tokens, max_cost, day[2], day[3])
  return limit and 'the daily budget of ' .. limit .. ' is spent: work goes on at 00:00 UTC, or once the workers start with a higher one'
end

local function account_of(name)
  return redis.call('HMGET', P .. 'account:' .. name, 'max_tokens', 'max_cost', 'tokens', 'cost')
end

local function account_spent(account)
  local limit = used_up_limit(account[1], account[2], account[3], account[4])
  return limit and 'the total budget of ' .. limit .. ' is spent: work goes on once it is raised'
end

-- remove_account leaves one that runs are parked for.
local function remove_account(name)
  if redis.call('EXISTS', P .. 'held:account:' .. name) == 1 then return end
  redis.call('ZREM', P .. 'accounts', name)
  redis.call('DEL', P .. 'account:' .. name)
end

local function begin_day(day)
  redis.call('HSET', P .. 'today', 'day', day, 'tokens', 0, 'cost', 0)
  for _, field in ipairs(redis.call('HKEYS', P .. 'spending')) do
    if tonumber(string.match(field, '^%d+')) < (day - 31) * 24 then redis.call('HDEL', P .. 'spending', field) end
  end
end

local function charge(account, tokens, cost)
  local function add(key, field_prefix)
    redis.call('HINCRBY', P .. key, field_prefix .. 'tokens', tokens)
    if cost ~= '0' then redis.call('HINCRBY', P .. key, field_prefix .. 'cost', cost) end
  end
  local hour = math.floor(clock() / 3600000000)
  local day = int(math.floor(hour / 24))
  if redis.call('HGET', P .. 'today', 'day') ~= day then begin_day(day) end
  add('today', '')
  add('spending', int(hour) .. ':')
  if account and redis.call('EXISTS', P .. 'account:' .. account) == 1 then add('account:' .. account, '') end
end

-- park_for_budget is park, and also records that a budget was why the run was handed back.
local function park_for_budget(run, name, reason)
  forget_trouble(run)
  park(run, name, reason)
  if run.token and get(run.id, 'reason').reason == 'handback' then set(run.id, 'reason', 'budget') end
end

-- unpark_up_to resumes the runs of a parked set up to an index, and returns how many.
local function unpark_up_to(name, last)
  local ids = redis.call('ZRANGE', P .. 'held:' .. name, 0, last)
  for _, id in ipairs(ids) do
    local run = load(id)
    redis.call('ZREM', P .. 'held:' .. name, id)
    if run.held then
      unpark(run)
      enqueue_resume(run, run.created)
    end
  end
  return #ids
end
