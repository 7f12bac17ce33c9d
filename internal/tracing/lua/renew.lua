-- Renews the claim on the entries from ARGV[3] on.
local claim, lease = ARGV[1], ARGV[2]
for i = 3, #ARGV do
  if redis.call('GET', claim_key(ARGV[i])) == claim then redis.call('PEXPIRE', claim_key(ARGV[i]), lease) end
end
return 0
