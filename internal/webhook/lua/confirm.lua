-- Puts a run's id in the place of its idempotency key, in those of the marks in KEYS that hold the key.
local key, run = unpack(ARGV)
for _, mark in ipairs(KEYS) do
  if redis.call('GET', mark) == key then redis.call('SET', mark, run, 'KEEPTTL') end
end
return 0
