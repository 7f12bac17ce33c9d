-- How cards come to be.

-- check_new_cards returns the parents of that many cards if the board may take them, or else a refusal.
local function check_new_cards(board, parent_ids, max_cards, count)
  local parents = {}
  for i, id in ipairs(parent_ids) do
    parents[i] = load(id)
    if not parents[i] then return missing(id) end
    if parents[i].board ~= board then
      return refuse('the parent ' .. id .. ' is on the board ' .. parents[i].board .. ', not on ' .. board)
    end
  end
  if tonumber(redis.call('HGET', P .. 'boards', board) or 0) + count > max_cards then
    return refuse('the board ' .. board .. ' would have over ' .. int(max_cards) .. ' cards, which is the limit: archived ones leave after kanban.retention')
  end
  return parents
end

local function new_card(id, fields)
  local card = { id = id }
  set(card, 'serial', int(redis.call('INCR', P .. 'serial')))
  for field, value in pairs(fields) do
    if value ~= '' then set(card, field, value) end
  end
  return card
end

-- check_drafts returns a refusal, unless the board can take all the drafts of a request. They are
-- on one board, and a draft's parents are cards of that board or drafts before it.
local function check_drafts(request)
  local drafted, older = {}, {}
  for _, draft in ipairs(request.drafts) do
    if drafted[draft.id] or load(draft.id) then return { 'taken', draft.id } end
    for _, id in ipairs(draft.parents or {}) do
      if not drafted[id] then older[#older + 1] = id end
    end
    drafted[draft.id] = true
  end
  local _, refusal = check_new_cards(request.board, older, request.max_cards, #request.drafts)
  if refusal or not request.root then return refusal end
  local made = tonumber(redis.call('GET', P .. 'made:' .. request.root) or 0)
  if made + #request.drafts <= request.quota then return nil end
  local limit = 'which is the limit'
  if made < request.quota then limit = 'and ' .. int(#request.drafts) .. ' more would pass the limit of ' .. int(request.quota) end
  return { 'refused', 'agents have made ' .. int(made) .. ' cards from ' .. request.root .. ', ' .. limit .. ' (kanban.max_created)' }
end

-- store_drafts makes the cards of a request that check_drafts has passed, and returns them.
local function store_drafts(request)
  local cards = {}
  for i, draft in ipairs(request.drafts) do
    local card = new_card(draft.id, draft.fields)
    set(card, 'board', request.board)
    set(card, 'created', at)
    if card.status == 'done' then set(card, 'completed', at) end
    for _, id in ipairs(draft.parents or {}) do link(load(id), card) end
    set(card, 'status', card.status or status_for(card))
    redis.call('HINCRBY', P .. 'boards', card.board, 1)
    add_to_indexes(card)
    add_event(card, 'created')
    cards[i] = card
  end
  if request.root then
    redis.call('INCRBY', P .. 'made:' .. request.root, #cards)
    redis.call('EXPIRE', P .. 'made:' .. request.root, MONTH)
  end
  return cards
end

