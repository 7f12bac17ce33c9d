-- Sets an account's budget, and removes the accounts that no one has opened for a long time.
local name, max_tokens, max_cost, tokens, cost, retention = unpack(ARGV)
local key, now = P .. 'account:' .. name, clock()

local spent = redis.call('HMGET', key, 'tokens', 'cost')
redis.call('HSET', key, 'max_tokens', max_tokens, 'max_cost', max_cost,
  'tokens', int(math.max(tonumber(spent[1] or 0), tonumber(tokens))),
  'cost', int(math.max(tonumber(spent[2] or 0), tonumber(cost))))
redis.call('ZADD', P .. 'accounts', int(now), name)
if not account_spent(account_of(name)) then unpark_up_to('account:' .. name, -1) end

for _, old in ipairs(due('accounts', now - tonumber(retention), 100)) do remove_account(old) end
return 'ok'
