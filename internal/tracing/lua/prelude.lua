-- An opening is the part of a run from its submission, a retry or a follow-up to its next ending. They count from 0.
-- Times are milliseconds on Redis's clock.
--
--   drover:traces:owed     zset    'RUN OPENING' for each opening that is not sent, by when to look at it next
--   drover:live:trace:RUN  string  the claim of the process that is sending the run's spans
--   drover:notes:RUN       hash    the queue's, which removes it with the run; its field 'traced' counts the openings sent

local OWED = 'drover:traces:owed'

local function now()
  local time = redis.call('TIME')
  return tonumber(time[1]) * 1000 + math.floor(tonumber(time[2]) / 1000)
end

local function from_now(ms) return string.format('%d', now() + ms) end

local function run_of(entry) return string.match(entry, '^%S+') end

local function claim_key(entry) return 'drover:live:trace:' .. run_of(entry) end
