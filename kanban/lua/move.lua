-- Makes a transition that someone asks for. Each function answers with why it did not, if it did not.
local asked = {}

local function is_landing(card)
  if card.phase ~= 'land' then return nil end
  return card.id .. ' is approved already, and is done once it has landed' .. (card.status == 'blocked' and ': unblock it to land it again' or '')
end

function asked.completed(card) return is_landing(card) or approve(card, args.handoff) end

function asked.review_requested(card)
  if card.phase == 'review' then return card.id .. ' is in review already' .. (card.status == 'running' and '' or ': unblock it') end
  if args.handoff.summary or args.handoff.metadata then hand_over(card, args.handoff) end
  request_review(card, args.review)
end

function asked.changes_requested(card)
  -- A landing that is blocked may need a change too.
  if card.phase ~= 'review' and not (card.phase == 'land' and card.status == 'blocked') then
    return card.id .. ' is not in review: comment on it, and unblock or reopen it, instead'
  end
  send_back(card, 'changes_requested', args.reason)
end

function asked.reopened(card) reopen(card, args.reason) end

function asked.blocked(card)
  if args.kind == 'dependency' and not has_open_parents(card) then
    return card.id .. ' has no open parent to wait for: link one first'
  end
  block(card, args.reason, args.kind)
end

function asked.scheduled(card) move(card, 'scheduled', 'scheduled', args.reason) end

function asked.unblocked(card)
  reset_failures(card)
  reset_rounds(card)
  move(card, 'unblocked', status_for(card, card.phase))
end

function asked.archived(card)
  allow_past_maxmemory()
  if card.key then redis.call('HDEL', P .. 'keys', card.key) end
  redis.call('ZADD', P .. 'expiry', int(clock()), card.id)
  move(card, 'archived', 'archived', nil, { phase = false })
end

function asked.plan_requested(card) request_plan(card, args.phase, args.author) end

return change_card(function(card)
  -- Someone who has lost the answer can ask again, and wait for the same run.
  if args.phase and card.phase == args.phase then return nil end
  return forbidden(card, args.transition) or asked[args.transition](card)
end)
