-- Removes those of the runs that retention would remove in time, and counts each in a tally: see tally.go.
allow_past_maxmemory()
for _, encoded in ipairs(ARGV) do
  local removal = cjson.decode(encoded)
  if redis.call('ZSCORE', P .. 'expiry', removal.id) then
    delete_run(removal.id)
    local tally = P .. 'tally:' .. removal.minute
    redis.call('ZADD', P .. 'tallies', removal.minute, removal.minute)
    for field, count in pairs(removal.add) do redis.call('HINCRBY', tally, field, count) end
    for field, text in pairs(removal.set) do redis.call('HSET', tally, field, text) end
  end
end
return 'ok'
