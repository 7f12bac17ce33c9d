-- Removes an account, unless it was opened within the given time.
local name, idle = unpack(ARGV)
local opened = redis.call('ZSCORE', P .. 'accounts', name)
if opened and tonumber(opened) <= clock() - tonumber(idle) then remove_account(name) end
return 'ok'
