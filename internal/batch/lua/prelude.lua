-- The keys of detached batches:
--
--   drover:batches-open       zset    those that are not finished, by the time at which their driver's lease ends
--   drover:batch-handover:ID  hash    the id and the files of its last handover, and its driver's fencing token
--   drover:batch-results:ID   list    its finished trials, in the order that they ended
--   drover:batch-done:ID      set     the same trials, so that none is added twice
--
-- Every batch has these, detached or not:
--
--   drover:batch-excerpts:ID  list    its finished trials in short, in the order that they ended
--   drover:batch-statuses:ID  string  the first letter of each one's status, by which a page finds its trials
--
-- record.go has the record and the heartbeat. An open batch's heartbeat does not expire,
-- since the batch goes on whichever workers come and go.

local open, channel = 'drover:batches-open', 'drover:batches-open'

local function key(kind, id) return 'drover:batch' .. kind .. ':' .. id end

local function now()
  local time = redis.call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end

local function holds(id, token)
  return redis.call('ZSCORE', open, id) and redis.call('HGET', key('-handover', id), 'token') == token
end

local function add_excerpt(id, letter, excerpt)
  redis.call('RPUSH', key('-excerpts', id), excerpt)
  redis.call('APPEND', key('-statuses', id), letter)
end

local function keep_excerpts(id, milliseconds)
  redis.call('PEXPIRE', key('-excerpts', id), milliseconds)
  redis.call('PEXPIRE', key('-statuses', id), milliseconds)
end
