-- The way of a card's work: from its implementer to its reviewer, onto the repository's ref, and back.

local function reset_rounds(card) redis.call('HDEL', P .. 'card:' .. card.id, 'rounds', 'landings') end

local function hand_over(card, handoff)
  for _, field in ipairs({ 'summary', 'result', 'metadata', 'brief' }) do set(card, field, handoff[field]) end
end

local function complete(card)
  local summary, brief = unpack(redis.call('HMGET', P .. 'card:' .. card.id, 'summary', 'brief'))
  set(card, 'completed', at)
  reset_failures(card)
  move(card, 'completed', 'done', nil, { phase = false, block_kind = false, feedback = false, brief = false })
  for _, id in ipairs(redis.call('SMEMBERS', P .. 'children:' .. card.id)) do stop_waiting_for(load(id), card.id) end
  local recent = P .. 'recent:' .. profile_of(card)
  redis.call('LPUSH', recent, card.id .. ': ' .. (brief or 'no summary'))
  redis.call('LTRIM', recent, 0, 4)
  redis.call('EXPIRE', recent, MONTH)
  notify(card, summary or nil)
end

-- accept takes the card's work as it is. The card is then done, unless it has commits to land.
local function accept(card)
  local changes = cjson.decode(card.changes or '{}')
  if not card.merge or not changes.commit or redis.call('HEXISTS', P .. 'card:' .. card.id, 'merged') == 1 then return complete(card) end
  reset_failures(card)
  move(card, 'approved', status_for(card), nil, { phase = 'land', block_kind = false })
end

-- approve adds to what the implementer has handed over, since that is what the card's children need.
local function approve(card, handoff)
  local summary = redis.call('HGET', P .. 'card:' .. card.id, 'summary')
  if not summary then
    hand_over(card, handoff)
    return accept(card)
  end
  if handoff.summary then set(card, 'summary', summary .. '\n\nApproved: ' .. handoff.summary) end
  for _, field in ipairs({ 'result', 'metadata' }) do
    if handoff[field] then set(card, field, handoff[field]) end
  end
  accept(card)
end

-- request_review keeps the card's reviewer, unless the request names one.
local function request_review(card, request)
  local fields = { phase = 'review', block_kind = false }
  if request.reviewer and request.reviewer ~= card.reviewer then
    fields.reviewer, fields.reviewer_toolsets = request.reviewer, request.toolsets or false
  end
  reset_failures(card)
  move(card, 'review_requested', status_for(card, 'review'), nil, fields)
end

-- send_back returns the card to its implementer, whose next run is told why.
local function send_back(card, transition, feedback)
  reset_failures(card)
  move(card, transition, status_for(card), feedback, { phase = false, block_kind = false, feedback = feedback or false })
end

-- send_back_or_block is send_back for a run, which cannot do so for ever.
local function send_back_or_block(card, transition, feedback, counter, limit)
  local count = increment(card, counter)
  if count < limit then return send_back(card, transition, feedback) end
  local reason = 'sent back ' .. int(count) .. (count == 1 and ' time' or ' times') .. ', which is the limit (kanban.max_review_rounds): ' .. feedback
  reset_failures(card)
  move(card, transition, 'blocked', reason, { phase = false, feedback = feedback })
  notify(card, reason)
end

-- reopen has the children of a done card wait for it again. Those that have started go on.
local function reopen(card, feedback)
  if card.status == 'done' then
    hand_over(card, {})
    set(card, 'completed', nil)
    for _, id in ipairs(redis.call('SMEMBERS', P .. 'children:' .. card.id)) do
      redis.call('SADD', P .. 'waits:' .. id, card.id)
      demote_if_waiting(load(id))
    end
  end
  reset_rounds(card)
  send_back(card, 'reopened', feedback)
end

local function block(card, reason, kind)
  reset_failures(card)
  if kind == 'dependency' and has_open_parents(card) then
    set(card, 'block_kind', nil)
    return move(card, 'blocked', 'todo', reason)
  end
  local status = 'blocked'
  if kind and kind == card.block_kind then
    status = 'triage'
  elseif kind == 'dependency' then
    status = status_for(card, card.phase) -- what it waited for was done in the meantime
  end
  set(card, 'block_kind', kind)
  move(card, 'blocked', status, reason)
  if status == 'blocked' or status == 'triage' then notify(card, reason) end
end

local function request_plan(card, phase, author)
  reset_failures(card)
  move(card, 'plan_requested', 'triage', nil, { phase = phase, planned_by = author, parts = false })
end

