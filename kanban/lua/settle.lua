-- Applies the ending of a card's latest run, once.
local card, attempt = load(args.id), args.attempt

local function keep_work()
  if not args.work then return end
  for _, field in ipairs({ 'changes', 'repo', 'repo_name', 'ref', 'merged' }) do set(card, field, args.work[field]) end
  replace_blobs('card:' .. card.id, { args.work.bundle })
end

-- apply_verdict reports whether the run has passed the card on.
local function apply_verdict()
  if args.landed then
    complete(card)
  elseif args.feedback and card.phase == 'land' then
    send_back_or_block(card, 'landing_failed', args.feedback, 'landings', args.max_rounds)
  elseif args.feedback then
    send_back_or_block(card, 'changes_requested', args.feedback, 'rounds', args.max_rounds)
  elseif not args.handoff then
    return false
  elseif card.phase == 'review' then
    approve(card, args.handoff)
  elseif args.review or card.reviewer then
    hand_over(card, args.handoff)
    request_review(card, args.review or {})
    if args.hold_reviews then notify(card, args.handoff.summary, 'review') end
  else
    hand_over(card, args.handoff)
    accept(card)
  end
  return true
end

local function give_up(reason)
  move(card, 'gave_up', is_being_planned(card) and 'triage' or 'blocked', reason)
  notify(card, reason)
end

local function count_failure()
  local count = increment(card, args.counter)
  add_event(card, args.event, attempt.error)
  if count >= tonumber(card.max_retries or args.limit) then
    return give_up('gave up after ' .. int(count) .. (count == 1 and ' run: ' or ' runs: ') .. attempt.error)
  end
  move(card, 'requeued', is_being_planned(card) and 'triage' or status_for(card, card.phase))
end

-- add_parts makes the cards that this one is to wait for, or says why it cannot. They wait for what it waited for.
local function add_parts(parts)
  local refusal = check_drafts(parts)
  if refusal then return refusal[1] == 'refused' and refusal[2] or 'a new card got an id that is taken: ask again' end
  local parents, ids = redis.call('SMEMBERS', P .. 'parents:' .. card.id), {}
  if #parents + #parts.drafts > args.max_parents then return 'it would have over ' .. int(args.max_parents) .. ' parents' end
  for _, draft in ipairs(parts.drafts) do
    draft.parents = draft.parents or {}
    for _, id in ipairs(parents) do table.insert(draft.parents, id) end
  end
  for i, part in ipairs(store_drafts(parts)) do
    link(part, card)
    ids[i] = part.id
  end
  set(card, 'parts', table.concat(ids, ' '))
end

local function apply_plan(plan)
  local refusal = plan.parts and add_parts(plan.parts)
  if refusal then
    attempt.outcome, attempt.error = 'failed', refusal
    return give_up('it was not decomposed: ' .. refusal)
  end
  if plan.comment then
    local author = redis.call('HGET', P .. 'card:' .. card.id, 'planned_by')
    append('comments', card, { author = author, body = plan.comment, created_at = at }, args.max_comments)
  end
  reset_failures(card)
  plan.fields.block_kind = false
  move(card, plan.parts and 'decomposed' or 'specified', status_for(card), nil, plan.fields)
end

allow_past_maxmemory()
if not card or run_key(card) ~= args.run then return 0 end
attempt.number = tonumber(card.number)

if not card.open then
  -- A person opened the run again. It can still pass on a card that it left blocked.
  if args.retries <= tonumber(card.retries) or not may_act(card, args.run) then return 0 end
  set(card, 'retries', int(args.retries))
  keep_work()
  apply_verdict()
  -- Its usage is that of the run's whole life, so this ending replaces the last.
  local last = redis.call('LINDEX', P .. 'runs:' .. card.id, -1)
  if last and cjson.decode(last).run_id == attempt.run_id then redis.call('RPOP', P .. 'runs:' .. card.id) end
  append('runs', card, attempt, 50)
  return 1
end

set(card, 'open', nil)
set(card, 'run_id', attempt.run_id)
set(card, 'retries', int(args.retries))
redis.call('ZREM', P .. 'duties', card.id)
if card.run_phase == 'land' then
  redis.call('SREM', landing_key(card), card.ref or '')
  wake()
end

if card.status ~= 'running' then
  attempt.outcome, attempt.error = 'reclaimed', 'the card was taken from this run'
  if wants_run(card) then add_to_indexes(card) end
else
  keep_work()
  if args.plan then
    apply_plan(args.plan)
  elseif args.reason and is_being_planned(card) then
    give_up(args.reason)
  elseif args.reason then
    block(card, args.reason, args.kind)
  elseif not apply_verdict() then
    count_failure()
  end
end
append('runs', card, attempt, 50)
return 1
