-- Records a run that was asked for by hand. A slot that is known is 'used', unless its run has yet to be submitted.
local id, entry = ARGV[1], cjson.decode(ARGV[2])
if redis.call('EXISTS', P .. 'job:' .. id) == 0 then return 'gone' end
local known = entry_of(id, entry.slot)
if known then return (known.status == 'queued' and not known.run_id) and 'fired' or 'used' end
if redis.call('SCARD', P .. 'open:' .. id) >= MAX_OPEN then return 'busy' end
fire(id, entry)
wake_schedulers()
return 'fired'
