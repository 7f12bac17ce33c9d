-- What every script starts with. A script makes all its checks before its first
-- write, since Redis undoes nothing.
--
-- Keys, each after the prefix. A lane starts with BOARD/PROFILE: see lane_of.
--   card:ID              hash    the record (fields below)
--   parents:ID, children:ID, waits:ID
--                        set     its links, and the parents that are not done
--   comments:ID, events:ID, runs:ID
--                        list    its history, as JSON
--   files:ID             hash    filename -> attachment, whose content is in shared/files.lua
--   cards:BOARD          zset    all its cards, the oldest first
--   index:BOARD:STATUS   zset    cards in the order that they are shown
--   lane:LANE            zset    cards that may be claimed, in that order
--   lanes                zset    lanes that have any, by their first card
--   busy                 hash    BOARD/PROFILE -> how many cards it is running
--   caps                 hash    the caps that the last claim applied, and whether it held reviews back
--   landing:REPO         set     the refs on which a card is being landed, where '' is the default one
--   unplanned            zset    cards that people have made in triage, and that have not moved since
--   duties               zset    pending cards, whose run must be submitted or cancelled
--   notices              list    blocks and completions still to be sent
--   recent:BOARD/PROFILE list    its last completions
--   boards               hash    board -> how many cards it has
--   keys                 hash    BOARD/KEY -> the card of that idempotency key
--   made:ROOT            string  how many cards agents have made from one root
--   expiry               zset    archived cards, by when they were
--   serial               string  counts cards, which gives their age
--   op:TOKEN             string  the answer to a change, should it be sent again
--
-- A record has the fields of a Card. Those that never change are JSON in spec. It
-- also has these, for its runs:
--   budget_usd, budget_tokens
--                    set by an edit, in place of the spec's; billionths of a dollar
--   number, run_id   the latest
--   open             set from its claim until it is settled, which prevents another run
--   retries          how often it had been opened again when it was settled
--   failures, violations
--                    runs that failed, and runs that ended with no verdict
--   phase            what its next run is for, unless that is the work itself: review, land, specify or decompose
--   run_phase        the phase in which its latest run was claimed
--   rounds, landings how often its reviewer has sent it back, and how often a landing has
--   changes          the queue.Changes of its work, as JSON; the card keeps their bundle
--   repo, ref        where those belong, and repo_name is the one form of that URL
--   planned_by       who asked to have it specified or decomposed

local P = 'drover:kanban:'
local MONTH = 30 * 24 * 3600

local token, at, args = ARGV[1], ARGV[2], cjson.decode(ARGV[3])

local function int(n) return string.format('%d', n) end

-- clock returns milliseconds on Redis's clock.
local function clock()
  local time = redis.call('TIME')
  return tonumber(time[1]) * 1000 + math.floor(tonumber(time[2]) / 1000)
end

-- Redis refuses a script at maxmemory only if its first write adds data, so a script
-- that must go through begins with this harmless delete.
local function allow_past_maxmemory() redis.call('DEL', P .. 'nothing') end

local function file_name(card, filename) return 'kanban:' .. card.id .. ':' .. filename end

local function is_one_of(word, words) return string.find(' ' .. words .. ' ', ' ' .. word .. ' ', 1, true) ~= nil end

local FIELDS = {
  'board', 'status', 'assignee', 'priority', 'serial', 'key', 'number', 'open', 'run_id', 'retries',
  'started', 'completed', 'deliver', 'block_kind', 'max_retries',
  'phase', 'run_phase', 'reviewer', 'merge', 'changes', 'repo_name', 'ref',
}

local function load(id)
  local values = redis.call('HMGET', P .. 'card:' .. id, unpack(FIELDS))
  if not values[1] then return nil end
  local card = { id = id }
  for i, field in ipairs(FIELDS) do card[field] = values[i] or nil end
  return card
end

-- set removes the field if there is no value.
local function set(card, field, value)
  card[field] = value
  if value then
    redis.call('HSET', P .. 'card:' .. card.id, field, value)
  else
    redis.call('HDEL', P .. 'card:' .. card.id, field)
  end
end

local function increment(card, field) return redis.call('HINCRBY', P .. 'card:' .. card.id, field, 1) end

local function append(list, card, entry, limit)
  local key = P .. list .. ':' .. card.id
  redis.call('RPUSH', key, cjson.encode(entry))
  redis.call('LTRIM', key, -limit, -1)
end

local function add_event(card, kind, detail)
  local event = { card = card.id, kind = kind, status = card.status, detail = detail, created_at = at }
  append('events', card, event, 200)
  publish(P .. 'events:' .. card.board, cjson.encode(event))
end

local function wake() publish(P .. 'dispatch', '') end

-- profile_of names the board, and the profile that works on the card now.
local function profile_of(card) return card.board .. '/' .. (card.phase == 'review' and card.reviewer or card.assignee) end

-- Whatever keeps one card of a lane from starting keeps them all, so a claim looks only at the first.
local function lane_of(card)
  if card.phase == 'land' then return profile_of(card) .. '/land/' .. card.repo_name .. ' ' .. (card.ref or '') end
  return profile_of(card) .. (card.phase == 'review' and '/review' or '')
end

local function is_being_planned(card) return card.phase == 'specify' or card.phase == 'decompose' end

local function wants_run(card)
  return card.status == 'ready' or card.status == 'review' or card.status == 'triage' and is_being_planned(card)
end

local function index_of(board, status) return P .. 'index:' .. board .. ':' .. status end

local function run_key(card) return 'kanban:' .. card.id .. ':' .. (card.number or '0') end

local function has_open_parents(card) return redis.call('EXISTS', P .. 'waits:' .. card.id) == 1 end

-- status_for returns the status in which the card waits for a run of that phase.
local function status_for(card, phase)
  if has_open_parents(card) then return 'todo' end
  return phase == 'review' and 'review' or 'ready'
end

-- may_act reports whether a run may act for the card. One that a person opened
-- again may, as long as the card is blocked and has had no later run or phase.
local function may_act(card, key)
  if key ~= run_key(card) then return false end
  return card.status == 'running' or card.status == 'blocked' and not card.open and card.phase == card.run_phase
end

local function rank_lane(lane)
  local first = redis.call('ZRANGE', P .. 'lane:' .. lane, 0, 0, 'WITHSCORES')
  if first[1] then redis.call('ZADD', P .. 'lanes', first[2], lane) else redis.call('ZREM', P .. 'lanes', lane) end
end

-- Call remove_from_indexes before a change to a card's status, lane or priority, and this after it.
local function add_to_indexes(card)
  local lane, rank = lane_of(card), int(tonumber(card.serial) - tonumber(card.priority) * 1000000000)
  if is_one_of(card.status, 'done archived') then rank = int(-clock()) end
  redis.call('ZADD', index_of(card.board, card.status), rank, card.id)
  redis.call('ZADD', P .. 'cards:' .. card.board, card.serial, card.id)
  if card.status == 'running' then
    redis.call('HINCRBY', P .. 'busy', profile_of(card), 1)
  elseif wants_run(card) and not card.open then
    redis.call('ZADD', P .. 'lane:' .. lane, rank, card.id)
    rank_lane(lane)
    wake()
  end
end

local function remove_from_indexes(card)
  local lane = lane_of(card)
  redis.call('ZREM', index_of(card.board, card.status), card.id)
  redis.call('ZREM', P .. 'cards:' .. card.board, card.id)
  if card.status == 'running' then
    if redis.call('HINCRBY', P .. 'busy', profile_of(card), -1) == 0 then redis.call('HDEL', P .. 'busy', profile_of(card)) end
    wake()
  elseif wants_run(card) then
    redis.call('ZREM', P .. 'lane:' .. lane, card.id)
    rank_lane(lane)
  end
end

-- forbidden says why a card cannot make a transition, if it cannot.
local function forbidden(card, transition)
  local from = TRANSITIONS[transition].from
  if is_one_of(card.status, from) then return nil end
  if transition == 'archived' then return card.id .. ' is already archived' end
  local allowed = string.gsub(from, ' ', ', ')
  allowed = string.gsub(allowed, ', (%a+)$', ' or %1')
  return card.id .. ' is ' .. card.status .. ', and only a card that is ' .. allowed .. ' can be ' .. (TRANSITIONS[transition].as or transition)
end

-- move is the one way to another status. It also sets the fields, of which false removes one.
local function move(card, transition, status, reason, fields)
  assert(not forbidden(card, transition) and is_one_of(status, TRANSITIONS[transition].to), 'no such transition')
  -- A claim leaves a run to submit, and a card that is taken from its run leaves one to cancel.
  if card.open and (status == 'running' or card.status == 'running') then
    redis.call('ZADD', P .. 'duties', 0, card.id)
  end
  if card.status == 'triage' then redis.call('ZREM', P .. 'unplanned', card.id) end
  remove_from_indexes(card)
  -- Any other change ends the request for a plan.
  if is_being_planned(card) and not is_one_of(transition, 'claimed requeued') then set(card, 'phase', nil) end
  for field, value in pairs(fields or {}) do set(card, field, value or nil) end
  set(card, 'status', status)
  set(card, 'reason', reason)
  add_to_indexes(card)
  add_event(card, transition, reason)
end

local function stop_waiting_for(child, parent_id)
  redis.call('SREM', P .. 'waits:' .. child.id, parent_id)
  if child.status == 'todo' and not has_open_parents(child) then move(child, 'promoted', status_for(child, child.phase)) end
end

local function demote_if_waiting(child)
  if is_one_of(child.status, 'ready review') and has_open_parents(child) then move(child, 'demoted', 'todo') end
end

local function link(parent, child)
  redis.call('SADD', P .. 'children:' .. parent.id, child.id)
  redis.call('SADD', P .. 'parents:' .. child.id, parent.id)
  if not parent.completed then redis.call('SADD', P .. 'waits:' .. child.id, parent.id) end
end

local function unlink(parent_id, child_id)
  redis.call('SREM', P .. 'children:' .. parent_id, child_id)
  redis.call('SREM', P .. 'parents:' .. child_id, parent_id)
end

local function title_of(card) return redis.call('HGET', P .. 'card:' .. card.id, 'title') end

local function notify(card, text, status)
  if not card.deliver then return end
  redis.call('RPUSH', P .. 'notices', cjson.encode({
    id = card.id .. ':' .. int(increment(card, 'notices')), card = card.id, title = title_of(card),
    status = status or card.status, text = text, run_id = card.run_id, targets = card.deliver,
  }))
  wake()
end

local function reset_failures(card) redis.call('HDEL', P .. 'card:' .. card.id, 'failures', 'violations') end

local function landing_key(card) return P .. 'landing:' .. card.repo_name end

-- A card that names no ref lands on the default branch, which may be the one that another card names.
local function ref_is_taken(card)
  for _, ref in ipairs(redis.call('SMEMBERS', landing_key(card))) do
    if ref == '' or not card.ref or ref == card.ref then return true end
  end
  return false
end

-- obstacle says what keeps a card that wants a run from being claimed, if anything does.
local function obstacle(card, board_cap, profile_cap, hold_reviews)
  if card.phase == 'review' and hold_reviews then return 'waits for a person to review it (kanban.review_dispatch is off)' end
  if card.phase == 'land' and ref_is_taken(card) then return 'is approved, and waits while another card lands' end
  if board_cap > 0 and redis.call('ZCARD', index_of(card.board, 'running')) >= board_cap then
    return 'the board is at its cap of ' .. int(board_cap) .. ' (kanban.max_in_progress)'
  end
  if profile_cap > 0 and tonumber(redis.call('HGET', P .. 'busy', profile_of(card)) or 0) >= profile_cap then
    return string.sub(profile_of(card), #card.board + 2) .. ' is at its cap of ' .. int(profile_cap) .. ' (kanban.max_in_progress_per_profile)'
  end
  return nil
end

-- The scheduler package writes this key. Each scheduler is scored by the second at which it counts as gone.
local function scheduler_is_alive()
  return redis.call('ZCOUNT', 'drover:schedulers', '(' .. int(math.floor(clock() / 1000)), '+inf') > 0
end

local function waiting(card)
  if card.status == 'todo' then
    local open, named = redis.call('SMEMBERS', P .. 'waits:' .. card.id), {}
    table.sort(open)
    for _, id in ipairs(open) do
      local status = redis.call('HGET', P .. 'card:' .. id, 'status')
      if status == 'archived' then
        return 'its parent ' .. id .. ' was archived unfinished: unlink it to go on'
      end
      if #named < 3 then named[#named + 1] = id .. ' (' .. status .. ')' end
    end
    return 'waits for ' .. table.concat(named, ', ') .. (#open > 3 and ' and ' .. int(#open - 3) .. ' more' or '')
  elseif wants_run(card) and card.open then
    return 'its last run is being stopped'
  elseif wants_run(card) then
    local caps = redis.call('HMGET', P .. 'caps', 'board', 'profile', 'hold_reviews')
    return obstacle(card, tonumber(caps[1] or 0), tonumber(caps[2] or 0), caps[3] == '1')
      or scheduler_is_alive() and 'is about to start' or 'waits for a scheduler'
  end
  return ''
end

-- view returns the record, with the fields that are derived from other keys.
local function view(card)
  local pairs = redis.call('HGETALL', P .. 'card:' .. card.id)
  local parents = table.concat(redis.call('SMEMBERS', P .. 'parents:' .. card.id), ' ')
  for _, item in ipairs({ 'id', card.id, 'parents', parents, 'waiting', waiting(card) }) do pairs[#pairs + 1] = item end
  return pairs
end

local function refuse(reason) return nil, { 'refused', reason } end

local function missing(id) return nil, { 'missing', id } end

-- change applies a function that returns the card it changed, or else a refusal.
-- The client sends a script again if its answer is lost, and the token keeps it from being applied twice.
local function change(apply)
  local id = redis.call('GET', P .. 'op:' .. token)
  if not id then
    local card, refusal = apply()
    if not card then return refusal end
    id = card.id
    redis.call('SET', P .. 'op:' .. token, id, 'EX', 120)
  end
  return view(load(id))
end

-- change_card is change for the card that args.id names.
local function change_card(apply)
  return change(function()
    local card = load(args.id)
    if not card then return missing(args.id) end
    local reason = apply(card)
    if reason then return refuse(reason) end
    return card
  end)
end

