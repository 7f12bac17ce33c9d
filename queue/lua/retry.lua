-- Opens a run again. It must have ended at the given time, so that a repeated send
-- cannot open it twice. The ending, if any, is added to its journal. Answers with the record.
local id, finished, from_start, queue, job, requires, ending, origin, source_id = unpack(ARGV)
local run = load(id)
if get(id, 'finished').finished == finished then
  reopen(run, 'retry')
  redis.call('HDEL', P .. 'run:' .. id, 'following', 'unread', 'ended')
  redis.call('HINCRBY', P .. 'run:' .. id, 'retries', 1)
  if ending ~= '' then redis.call('RPUSH', P .. 'journal:' .. id, ending) end
  set(id, 'from_start', from_start, 'job', job)
  set_origin(id, origin, source_id)
  if requires ~= '' then set(id, 'requires', requires) end
  move(run, queue)
  enqueue_resume(run, int(clock()))
end
return record(id)
