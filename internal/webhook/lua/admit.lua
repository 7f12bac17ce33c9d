-- KEYS are a delivery's marks. Each holds the idempotency key of its run, and once that is stored, the run's id.
-- Answers with 'key' and the key to submit under, 'run' and an id, or 'limited' and the seconds to wait.
local own, remembered, counter, limit, window = unpack(ARGV)

local known
for _, mark in ipairs(KEYS) do
  known = known or redis.call('GET', mark)
end
-- The client has sent this call again.
if known == own then return { 'key', own } end

-- Repeats are counted apart, so that copies of one request cannot keep new deliveries out.
local kind = known and 'repeats' or 'runs'
if tonumber(redis.call('HGET', counter, kind) or 0) >= tonumber(limit) then
  return { 'limited', tostring(math.max(1, math.ceil(redis.call('PTTL', counter) / 1000))) }
end
redis.call('HINCRBY', counter, kind, 1)
if redis.call('PTTL', counter) < 0 then redis.call('PEXPIRE', counter, window) end

-- A repeat adds no id, or a copy with a made-up one could block the delivery that will have it. It
-- does add its signed time, which is new if the sender has tried again.
for _, mark in ipairs(KEYS) do
  if not known or string.find(mark, ':timed:%x+$') then redis.call('SET', mark, known or own, 'NX', 'PX', remembered) end
end
if known and string.sub(known, 1, 4) == 'run_' then return { 'run', known } end
return { 'key', known or own }
