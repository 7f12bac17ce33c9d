-- Records how a slot's run ended, once for each of its tries. If the message is to be sent, it answers with
-- the failures in a row, up to that ending or until it, and with how many of the latest were the same.
local id, slot, try, run, status, problem, excerpt, output, message, retry_in, usage, failure = unpack(ARGV)
local WEEK = 7 * 86400000
local has_news = status == 'failed' or output ~= ''
local job, entry = P .. 'job:' .. id, entry_of(id, slot)
local retrying = tonumber(retry_in) > 0
-- There is no entry if a run that is older than the history was retried by hand.
if not entry then return message ~= '' and has_news and { 0, 0 } or {} end

local function answer()
  if entry.status == 'retrying' or (entry.message or '') == '' then return {} end
  return { tonumber(entry.streak), tonumber(entry.repeats or 0) }
end

-- A try is settled a second time only if an edit has taken the job's retries away meanwhile.
local endings = tonumber(entry.endings or 0)
if endings > tonumber(try) + 1 then return {} end
if endings == tonumber(try) + 1 and (retrying or entry.status ~= 'retrying') then return answer() end

local before = entry.status
entry.endings, entry.status, entry.error, entry.output, entry.message = int(try + 1), status, problem, excerpt, message
entry.usage = usage
if run ~= '' then entry.run_id = run end
if retrying then
  entry.status = 'retrying'
  save_entry(id, entry)
  redis.call('SADD', P .. 'open:' .. id, slot)
  redis.call('ZADD', P .. 'pending', int(now + tonumber(retry_in)), id .. ' ' .. slot .. ' ' .. int(try + 1))
  wake_schedulers()
  return {}
end

-- is_alert_due counts a failure. Of those that repeat it is true for the 1st, 2nd, 4th, 8th and so on, and once a week.
local function is_alert_due()
  local known, repeats, alerted = unpack(redis.call('HMGET', job, 'failure', 'repeats', 'alerted'))
  repeats = known == failure and tonumber(repeats) + 1 or 1
  redis.call('HSET', job, 'failure', failure, 'repeats', int(repeats))
  entry.repeats = int(repeats)
  local power = 1
  while power < repeats do power = power * 2 end
  if power ~= repeats and now - tonumber(alerted or 0) < WEEK then return false end
  redis.call('HSET', job, 'alerted', int(now))
  return true
end

local last, streak, entries = unpack(redis.call('HMGET', job, 'last_number', 'streak', 'entries'))
streak = tonumber(streak or 0)
entry.streak, entry.repeats = status == 'failed' and int(streak) or '0', nil
-- An older run that ends late does not hide a newer one's outcome.
if tonumber(entry.number) >= tonumber(last or 0) then
  if status == 'succeeded' then
    entry.streak, has_news, streak = int(streak), has_news or streak > 0, 0
    redis.call('HDEL', job, 'failure', 'repeats', 'alerted')
  elseif status == 'failed' then
    if before ~= 'failed' then streak = streak + 1 end
    entry.streak, has_news = int(streak), is_alert_due()
  end
  redis.call('HSET', job, 'last_number', entry.number, 'last_run', run, 'last_at', int(now),
    'last_status', status, 'last_error', problem, 'streak', int(streak))
  if output ~= '' then redis.call('HSET', job, 'last_output', output) end
end
if not has_news then entry.message = '' end
if entry.message ~= '' then redis.call('HSET', job, 'last_message', message) end
save_entry(id, entry)
redis.call('SREM', P .. 'open:' .. id, slot)
-- Newer entries have pushed it out of the list while it ran.
if tonumber(entry.number) <= tonumber(entries) - HISTORY then redis.call('HDEL', P .. 'history:' .. id, slot) end
return answer()
