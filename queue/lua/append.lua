-- Adds the entries from ARGV[12] on to a journal of a known length, and charges their tokens
-- and cost to the day and to the run's account. The run keeps the blobs, which are listed with commas.
-- The messages that the entries hold leave the mailbox. Answers with the fence's verdict, or with 'mail' if more wait.
local id, worker, token, length, usage, progress, tokens, cost, blobs, mail_read, models = unpack(ARGV, 1, 11)
local run = get(id, 'state', 'token', 'worker', 'account', 'archived', 'mail')
local verdict = fence(run, worker, token)
if verdict ~= 'ok' then return verdict end

local journal = P .. 'journal:' .. id
local stored = tonumber(run.archived or 0) + redis.call('LLEN', journal) - tonumber(length)
-- The entries are there already if the answer to an earlier send was lost.
local repeated = stored == #ARGV - 11
-- A failover lost entries, so the worker's conversation no longer matches the journal.
if stored ~= 0 and not repeated then return 'lost' end

allow_past_maxmemory()
local names = {}
for name in string.gmatch(blobs, '[^,]+') do names[#names + 1] = name end
keep_blobs('run:' .. id, names)
if repeated then return run.mail and 'mail' or 'ok' end

for i = 12, #ARGV do redis.call('RPUSH', journal, ARGV[i]) end
local fields = progress == '1' and { 'strikes', 0 } or {}
if models == '' then set(id, 'usage', usage, unpack(fields)) else set(id, 'usage', usage, 'models', models, unpack(fields)) end
if tokens ~= '0' then charge(run.account, tokens, cost) end
if mail_read ~= '0' then
  redis.call('LTRIM', P .. 'mail:' .. id, mail_read, -1)
  run.mail = redis.call('EXISTS', P .. 'mail:' .. id) == 1
  redis.call('HDEL', P .. 'run:' .. id, 'unread')
  if not run.mail then redis.call('HDEL', P .. 'run:' .. id, 'mail') end
end
publish(P .. 'run:' .. id, '')
return run.mail and 'mail' or 'ok'
