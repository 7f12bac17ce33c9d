-- Claims the entries from ARGV[4] on, or if there are none, up to ARGV[3] of those that are due. Answers
-- with each entry that it got, followed by the number of its run's openings that were sent.
local claim, lease, most = ARGV[1], tonumber(ARGV[2]), ARGV[3]
local entries = { unpack(ARGV, 4) }
if #entries == 0 then entries = redis.call('ZRANGEBYSCORE', OWED, '-inf', from_now(0), 'LIMIT', 0, most) end
local claimed = {}
for _, entry in ipairs(entries) do
  if redis.call('SET', claim_key(entry), claim, 'NX', 'PX', lease) then
    redis.call('ZADD', OWED, from_now(lease), entry)
    claimed[#claimed + 1] = entry
    claimed[#claimed + 1] = redis.call('HGET', 'drover:notes:' .. run_of(entry), 'traced') or '0'
  else
    -- Whoever has the run may have read it before this opening ended.
    redis.call('ZADD', OWED, from_now(1000), entry)
  end
end
return claimed
