-- Messages and answers from people.
--
--   mail:ID       list  the messages that the run's journal lacks, oldest first
--   mail:ids:ID   hash  the id of each that was ever accepted -> its checksum, so that a repeated send adds none
--   held:person   zset  runs that wait for an answer
--
-- These are fields of a run's record:
--   mail          set while its mailbox has messages
--   question      the one that it is parked for
--   answer        the latest, with answer_request as the id of the request that gave it
--   closed        the last attempt whose sandbox was closed during a wait for an answer
--   follow_ups    how often a message opened it again
--   following     set from such an opening until the next retry
--   unread        set from such an opening until a message is journaled
--   ended         the state, outcome and time of the ending before that opening, until that is settled

-- require_mail keeps the run from a worker that would ignore its messages and answers.
local function require_mail(run)
  if not missing_feature('mail', run.requires or '') then return end
  set(run.id, 'requires', run.requires and run.requires .. ',mail' or 'mail')
end

-- follow_up opens a run that has ended for one more turn. That is no retry, so its source settles only the ending before it.
local function follow_up(run, queue)
  local last = get(run.id, 'outcome', 'finished', 'following')
  local was_settled = redis.call('ZREM', P .. 'expiry', run.id) == 1
  if run.settle and not was_settled and not last.following then
    set(run.id, 'ended', cjson.encode({ state = run.state, outcome = last.outcome, finished = last.finished }))
  end
  reopen(run, 'follow_up')
  redis.call('HINCRBY', P .. 'run:' .. run.id, 'follow_ups', 1)
  set(run.id, 'following', '1', 'unread', '1', 'from_start', '0')
  -- A workspace that was removed, as a done card's is, must not come back empty. The run has its own files.
  if run.workspace and run.token and redis.call('HEXISTS', P .. 'workspaces', run.workspace) == 0 then
    redis.call('HDEL', P .. 'run:' .. run.id, 'workspace')
  end
  move(run, queue)
  enqueue_resume(run, int(clock()))
end
