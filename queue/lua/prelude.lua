-- What every script starts with. Times are microseconds on Redis's clock.
--
-- Keys, each after the prefix:
--   format, id       string  the version of this layout, and the store's identity
--   run:ID           hash    the record (fields below)
--   journal:ID       list    its entries, after those that are archived; an entry's number is its position
--   notes:ID         hash    what tools store about it (tools/internal/kept), and how much of it is traced
--   key:KEY          string  the run that an idempotency key stands for
--   runs, runs:state:S, runs:source:S, runs:profile:NAME
--                    zset    indexes, by time of creation
--   runs:kind:KIND, runs:source_id:ID
--                    zset    indexes of the runs that have ended, likewise: see "Kinds" below
--   runs:kinds, runs:source_ids
--                    zset    each KIND and ID, by the time of creation of one of its runs
--   indexed          hash    the time in expiry and the entry of finished up to which those indexes are whole
--   waiting:QUEUE    zset    new runs that asynq is to deliver, by time of creation
--   resume:QUEUE     zset    runs that are claimed before those, by earliest start
--   resume:QUEUE@HOST
--                    zset    those of them that are offered to one host first: see hosts.lua
--   held:SET         zset    parked runs, by time of creation: see budget.lua, features.lua, trouble.lua and mail.lua
--   leases           zset    running runs, by deadline
--   private          set     open runs on a private queue
--   holders          hash    workspace -> the run whose turn it is
--   turns:WORKSPACE  list    runs that wait for it
--   workspaces       hash    workspace -> its generation, which is WORKSPACE@TIME
--   generation:GEN   hash    its backend, host, last use and files, and as real_host the host
--                            whose copy holds more than those files, until it is dropped
--   stopping         zset    cancelled runs that keep their workspace until their worker has stopped, by deadline
--   abandoned:HOST   set     sandboxes on that host whose runs have gone on elsewhere
--   dropped          zset    generations that no run will use again, by time
--   finished         stream  runs to settle
--   expiry           zset    runs that retention may remove, by time of end
--   expired          string  when the latest run ended that it has removed
--   tally:MINUTE     hash    counts of the runs that were removed before that: see tally.go
--   tallies          zset    those minutes
--   workers, worker  zset by deadline, and hash of their descriptions
--   sweep            hash    when the reaper last ran, and when its grace period ends
--   blobs:owners     hash    blob -> how many owners keep it, from its upload until its deletion begins
--   blobs:sums       hash    blob -> its size and checksum, for as long
--   blobs:of:OWNER   set     the blobs that an owner keeps, such as run:ID
--   blobs:unkept     zset    blobs without an owner, by when they may be deleted
--   blobs:runs       zset    runs that keep blobs, by when they last added one
--   blobs:journals   zset    finished runs whose journals are to be archived, by the next try
--   blob:NAME        string  a file that jobs name, unless it is in blobs:files
--   blobs:files      hash    NAME -> the blob with that file's content
--   blobs:expiry     zset    those of them that have a TTL, by its end
--   blobs:store      hash    id and url of the blob store, unless it is Redis; journals_seen, see blob.lua
--   blobs:move       hash    id of the store that a move copies to, and until when new blobs wait for it
--   blobs:move:new, blobs:move:copied, blobs:move:stale
--                    set     blobs that it has yet to copy, has copied, and has copied in vain
--   live:blobs:pins  zset    backups, during which no blob is deleted, by deadline
--   blobs:content:…  any     the blobs themselves, while they are in Redis (blob/redis)
--   live:…           any     what only describes a live process; backups leave these out
--   live:resumed:WORKER
--                    string  the run that the worker last resumed
--
-- A record has the fields id, job, source, profile, key, workspace, settle, state, queue,
-- waiting, created, started, finished, usage and outcome, and also:
--   requires         the features that its worker must have, with commas
--   kind, source_id  see "Kinds" below
--   models           its usage by the models' names
--   account, exempt  see budget.lua; no shared budget parks a run that is exempt
--   held             the SET in which it is parked
--   waiting_since    when it was parked or postponed
--   stalled, parts, trouble
--                    see trouble.lua
--   shares           whether it shares its budget: see shared_budget.lua
--   token, worker    the fence; the token also counts the attempts
--   claim            the id of the request that claimed it last
--   host             of the worker that claimed it last, and former_host of the one before
--   offered, offer_ends
--                    the host that it is offered to first, and until when
--   copied           whether its journal began as a copy of another's
--   claimed, spent   when this attempt began, and how long earlier ones took
--   worked           how long all attempts that have ended took, those before a retry too
--   generation       of its workspace, from its first claim until it ends
--   reason           why the next attempt is needed
--   takeovers        attempts whose worker fell silent
--   strikes, deaths  takeovers since the last progress, and since the last retry
--   retries          how often it was opened again
--   archive          the blob that holds the start of its journal
--   archived         how many entries that is
--   from_start       whether the last retry starts over
-- mail.lua has those for messages and questions.

local P = 'drover:'
local PRIVATE = 'private.'

-- A task that has not been delivered this long after its run was stored may count as lost.
local TASK_DELAY = 2000000

local function int(n) return string.format('%d', n) end

local function clock()
  local time = redis.call('TIME')
  return tonumber(time[1]) * 1000000 + tonumber(time[2])
end

-- Redis refuses a script at maxmemory only if its first write adds data. Work
-- that was accepted must be able to finish, so its scripts begin with a harmless delete.
local function allow_past_maxmemory() redis.call('DEL', P .. 'nothing') end

local function get(id, ...)
  local values = redis.call('HMGET', P .. 'run:' .. id, ...)
  local run = { id = id }
  for i, field in ipairs({ ... }) do run[field] = values[i] end
  return run
end

local function set(id, ...) redis.call('HSET', P .. 'run:' .. id, ...) end

local function load(id)
  return get(id, 'state', 'queue', 'created', 'token', 'worker', 'claimed', 'spent', 'workspace', 'generation', 'settle',
    'account', 'exempt', 'held', 'requires', 'claim', 'host', 'offered', 'offer_ends', 'stalled', 'parts', 'worked')
end

local function record(id) return redis.call('HGETALL', P .. 'run:' .. id) end

local function is_open(run) return run.state == 'queued' or run.state == 'running' end

-- is_private checks for the form of a consumer's id too, as private.go does. The first
-- release let users name a queue private.eu, and its runs must not be adopted.
local function is_private(queue) return string.find(queue, '^private%.[%w_%-]*%-%d+%-%x%x%x%x$') ~= nil end

local function due(key, time, limit)
  return redis.call('ZRANGEBYSCORE', P .. key, '-inf', int(time), 'LIMIT', 0, limit)
end

-- fence answers 'ok' only to the worker that holds the run's lease. It compares the
-- worker too, because a failover that loses a claim gives the same token out again.
local function fence(run, worker, token)
  if run.token ~= token or run.worker ~= worker then return 'lost' end
  if run.state == 'running' then return 'ok' end
  if run.state == 'cancelled' then return 'cancelled' end
  return 'lost'
end

local function set_state(run, state)
  redis.call('ZREM', P .. 'runs:state:' .. run.state, run.id)
  redis.call('ZADD', P .. 'runs:state:' .. state, run.created, run.id)
  set(run.id, 'state', state)
  run.state = state
  publish(P .. 'run:' .. run.id, '')
end

-- park makes a queued run, which has left its queue, wait in a set. The reason is shown to users.
local function park(run, name, reason)
  redis.call('ZADD', P .. 'held:' .. name, run.created, run.id)
  set(run.id, 'held', name, 'waiting', reason, 'waiting_since', int(clock()))
end

local function unpark(run)
  redis.call('ZREM', P .. 'held:' .. run.held, run.id)
  redis.call('ZREM', P .. 'patience', run.id)
  redis.call('HDEL', P .. 'run:' .. run.id, 'held', 'waiting', 'waiting_since', 'question')
  run.held = false
end

local function withdraw_offer(run)
  if not run.offered then return end
  redis.call('ZREM', P .. 'resume:' .. run.queue .. '@' .. run.offered, run.id)
  redis.call('HDEL', P .. 'run:' .. run.id, 'offered')
  set(run.id, 'waiting', '')
  run.offered = false
end

-- leave_queue takes a run out of its queue or its parked set, and reports whether it was in one.
local function leave_queue(run)
  withdraw_offer(run)
  if run.held then
    unpark(run)
    return true
  end
  return redis.call('ZREM', P .. 'waiting:' .. run.queue, run.id)
    + redis.call('ZREM', P .. 'resume:' .. run.queue, run.id) > 0
end

-- enqueue_resume puts a run in front of the new runs of its queue, from a given time on.
local function enqueue_resume(run, earliest)
  redis.call('ZADD', P .. 'resume:' .. run.queue, earliest, run.id)
  publish(P .. 'queue:' .. run.queue, 'resume')
end

-- recover_lost_tasks resumes the runs that were created well before a time, and whose
-- tasks should therefore have been delivered already.
local function recover_lost_tasks(queue, before)
  for _, id in ipairs(due('waiting:' .. queue, before - TASK_DELAY, 500)) do
    redis.call('ZREM', P .. 'waiting:' .. queue, id)
    enqueue_resume({ id = id, queue = queue }, int(before))
  end
end

local function forget_trouble(run) redis.call('HDEL', P .. 'run:' .. run.id, 'stalled', 'parts', 'trouble', 'waiting_since') end

-- end_attempt makes a running run, whose attempt lasted until the given time, a queued one that is in no queue yet.
local function end_attempt(run, reason, worked_until)
  redis.call('ZREM', P .. 'leases', run.id)
  local took = math.max(0, worked_until - tonumber(run.claimed))
  set(run.id, 'reason', reason, 'spent', int(tonumber(run.spent or 0) + took), 'worked', int(tonumber(run.worked or 0) + took), 'waiting', '')
  forget_trouble(run)
  set_state(run, 'queued')
end

local function requeue(run, reason, worked_until, earliest)
  end_attempt(run, reason, worked_until)
  enqueue_resume(run, earliest)
end

local function move(run, queue)
  local was_waiting = leave_queue(run)
  run.queue = queue
  set(run.id, 'queue', queue)
  redis.call(is_private(queue) and 'SADD' or 'SREM', P .. 'private', run.id)
  if was_waiting then enqueue_resume(run, run.created) end
end

local function is_current(workspace, generation)
  return redis.call('HGET', P .. 'workspaces', workspace) == generation
end

-- leave_generation completes a drop that had to wait for this run.
local function leave_generation(run, now)
  redis.call('HDEL', P .. 'run:' .. run.id, 'generation')
  if is_current(run.workspace, run.generation) then
    redis.call('HSET', P .. 'generation:' .. run.generation, 'used', now)
  else
    redis.call('ZADD', P .. 'dropped', now, run.generation)
  end
end

-- pass_workspace gives the run's workspace to the next run that waits for it.
local function pass_workspace(run)
  local turns = P .. 'turns:' .. run.workspace
  redis.call('LREM', turns, 0, run.id)
  if redis.call('HGET', P .. 'holders', run.workspace) ~= run.id then return end
  local id = redis.call('LPOP', turns)
  if not id then
    redis.call('HDEL', P .. 'holders', run.workspace)
    return
  end
  local successor = load(id)
  redis.call('HSET', P .. 'holders', run.workspace, id)
  set(id, 'waiting', '')
  enqueue_resume(successor, successor.created)
end

local function leave_workspace(run)
  if run.generation then leave_generation(run, int(clock())) end
  if run.workspace then pass_workspace(run) end
end

-- stop_waiting_for passes on the workspace of a cancelled run, once its worker has stopped or died.
local function stop_waiting_for(id)
  if redis.call('ZREM', P .. 'stopping', id) == 1 then leave_workspace(load(id)) end
end

-- Kinds. A run's kind is STATE:FAULT:ORIGIN, and its origin is a JSON list of its source, profile and creator.
-- The first two are empty until it first ends. A run that has ended is in the index of its kind, so any mix of
-- those five filters picks whole indexes, which a list merges. That costs one entry for a run, and not five.
--
-- An earlier version keeps none of this, but it too puts each run that it ends in expiry or in finished. So the
-- runs after a mark in those two count as not indexed: lists look at each, until index.lua has passed them.
-- It may also leave an entry that no longer holds, so a list judges each run by its record.
local KIND = '^(%a*):(%a*):(.*)$'

local function set_origin(id, origin, source_id)
  set(id, 'kind', '::' .. origin)
  if source_id ~= '' then set(id, 'source_id', source_id) end
end

-- copy_origin takes it from the job, for a run that an earlier version has submitted.
local function copy_origin(id)
  local run = get(id, 'job', 'source', 'profile')
  local decoded, job = pcall(cjson.decode, run.job)
  if not decoded or type(job) ~= 'table' then job = {} end
  local profile = string.lower(job.profile or run.profile or 'default')
  set_origin(id, cjson.encode({ run.source or '', profile, string.lower(job.created_by or '') }), job.source_id or '')
end

local function add_to_index(family, name, run)
  redis.call('ZADD', P .. family .. ':' .. name, run.created, run.id)
  redis.call('ZADD', P .. family .. 's', 'NX', run.created, name)
end

local function remove_from_index(family, name, id)
  local key = P .. family .. ':' .. name
  if redis.call('ZREM', key, id) == 1 and redis.call('EXISTS', key) == 0 then redis.call('ZREM', P .. family .. 's', name) end
end

local function unindex_run(id)
  local run = get(id, 'kind', 'source_id')
  if run.kind then remove_from_index('runs:kind', run.kind, id) end
  if run.source_id then remove_from_index('runs:source_id', run.source_id, id) end
end

-- index_run puts a run that has ended in the indexes that fit it now.
local function index_run(id)
  local run = get(id, 'state', 'created', 'kind', 'source_id')
  if not run.state or is_open(run) then return end
  if not run.kind then
    copy_origin(id)
    run = get(id, 'state', 'created', 'kind', 'source_id')
  end
  -- Inside a JSON text a quote has a backslash, so an answer cannot look like this field.
  local fault = run.state == 'failed' and string.match(get(id, 'outcome').outcome or '', '"fault":"(%a+)"') or ''
  local former_state, _, origin = string.match(run.kind, KIND)
  local kind = run.state .. ':' .. fault .. ':' .. origin
  add_to_index('runs:kind', kind, run)
  if run.source_id then add_to_index('runs:source_id', run.source_id, run) end
  if kind == run.kind then return end
  if former_state ~= '' then remove_from_index('runs:kind', run.kind, id) end
  set(id, 'kind', kind)
end

local function index_mark()
  local mark = redis.call('HMGET', P .. 'indexed', 'time', 'entry')
  return { time = mark[1] or '0', entry = mark[2] or '0-0' }
end

local function unsettled_after(mark, limit) return redis.call('XRANGE', P .. 'finished', '(' .. mark.entry, '+', 'COUNT', limit) end

local function is_index_whole()
  local mark = index_mark()
  return redis.call('ZCOUNT', P .. 'expiry', '(' .. mark.time, '+inf') == 0 and #unsettled_after(mark, 1) == 0
end

-- finish is the one way into a final state.
local function finish(run, state, outcome)
  local now = int(clock())
  -- The live worker of a run that is cancelled may still have a command running in the workspace.
  local stops_by = state == 'cancelled' and run.state == 'running' and run.workspace and
    tonumber(redis.call('ZSCORE', P .. 'workers', run.worker) or 0) > clock() and redis.call('ZSCORE', P .. 'leases', run.id)
  if run.state == 'queued' then leave_queue(run) else redis.call('ZREM', P .. 'leases', run.id) end
  if is_private(run.queue) then redis.call('SREM', P .. 'private', run.id) end
  if stops_by then
    redis.call('ZADD', P .. 'stopping', stops_by, run.id)
    redis.call('HSET', P .. 'sweep', 'stopping', '1')
  else
    leave_workspace(run)
  end
  if run.stalled or run.parts then forget_trouble(run) end
  local took = run.state == 'running' and math.max(0, now - run.claimed) or 0
  set(run.id, 'outcome', outcome, 'finished', now, 'worked', int(tonumber(run.worked or 0) + took))
  -- These serve only an attempt, and the record is kept for days.
  redis.call('HDEL', P .. 'run:' .. run.id, 'waiting', 'claim', 'claimed', 'former_host', 'strikes')
  set_state(run, state)
  publish(P .. 'ended', run.id)
  local mail = run.settle and get(run.id, 'following', 'ended') or {}
  index_run(run.id)
  local is_whole = is_index_whole()
  if is_whole then redis.call('HSET', P .. 'indexed', 'time', now) end
  if run.settle and not mail.following then
    local entry = redis.call('XADD', P .. 'finished', '*', 'run', run.id)
    if is_whole then redis.call('HSET', P .. 'indexed', 'entry', entry) end
  elseif not mail.ended then
    redis.call('ZADD', P .. 'expiry', now, run.id)
  end
end

-- reopen makes a run that has ended a queued one that is in no queue yet, with its limits renewed.
local function reopen(run, reason)
  redis.call('ZREM', P .. 'expiry', run.id)
  unindex_run(run.id)
  -- A run that was still stopping keeps its workspace.
  redis.call('ZREM', P .. 'stopping', run.id)
  redis.call('HDEL', P .. 'run:' .. run.id, 'outcome', 'finished', 'spent', 'strikes', 'deaths')
  -- Clearing the worker keeps the one that had a cancelled run fenced out.
  set(run.id, 'reason', reason, 'worker', '')
  set_state(run, 'queued')
end

-- delete_run removes everything that is stored about a run that has ended.
local function delete_run(id)
  stop_waiting_for(id)
  unindex_run(id)
  local run = get(id, 'state', 'source', 'key', 'profile')
  redis.call('DEL', P .. 'run:' .. id, P .. 'journal:' .. id, P .. 'notes:' .. id, P .. 'mail:' .. id, P .. 'mail:ids:' .. id)
  release_blobs('run:' .. id)
  release_blobs('journal:' .. id)
  if run.profile then redis.call('ZREM', P .. 'runs:profile:' .. run.profile, id) end
  if run.key then redis.call('DEL', P .. 'key:' .. run.key) end
  for _, index in ipairs({ 'expiry', 'runs', 'runs:state:' .. (run.state or ''), 'runs:source:' .. (run.source or '') }) do
    redis.call('ZREM', P .. index, id)
  end
end
