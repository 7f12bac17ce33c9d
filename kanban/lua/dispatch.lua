-- Claims the cards that may start, and hands out the pending ones. Answers with the
-- milliseconds until it is due again (-1 if nothing is), the pending cards that
-- are the caller's for a while, and notices. Its cost grows with the number of
-- lanes, and not with the cards in them.
local now = clock()

local function due(key, time) return redis.call('ZRANGEBYSCORE', P .. key, '-inf', int(time), 'LIMIT', 0, args.batch) end

local function claim_one()
  for _, lane in ipairs(redis.call('ZRANGE', P .. 'lanes', 0, -1)) do
    local card = load(redis.call('ZRANGE', P .. 'lane:' .. lane, 0, 0)[1])
    if not obstacle(card, args.board_cap, args.profile_cap, args.hold_reviews) then
      if card.phase == 'land' then redis.call('SADD', landing_key(card), card.ref or '') end
      set(card, 'run_phase', card.phase)
      set(card, 'number', int(tonumber(card.number or 0) + 1))
      set(card, 'open', '1')
      set(card, 'run_id', nil)
      if not is_being_planned(card) then set(card, 'started', card.started or at) end
      move(card, 'claimed', 'running')
      return card.id
    end
  end
  return nil
end

-- remove deletes an archived card, unless a run or an open child still needs it.
local function remove(card)
  local children = redis.call('SMEMBERS', P .. 'children:' .. card.id)
  local needed = card.open
  for _, id in ipairs(children) do needed = needed or not is_one_of(load(id).status, 'done archived') end
  if needed then return redis.call('ZADD', P .. 'expiry', int(now + 60000), card.id) end
  for _, id in ipairs(children) do
    unlink(card.id, id)
    redis.call('SREM', P .. 'waits:' .. id, card.id)
  end
  for _, id in ipairs(redis.call('SMEMBERS', P .. 'parents:' .. card.id)) do unlink(id, card.id) end
  for _, name in ipairs(redis.call('HKEYS', P .. 'files:' .. card.id)) do drop_file(file_name(card, name)) end
  for _, kind in ipairs({ 'card', 'waits', 'comments', 'events', 'runs', 'files' }) do redis.call('DEL', P .. kind .. ':' .. card.id) end
  release_blobs('card:' .. card.id)
  remove_from_indexes(card)
  redis.call('ZREM', P .. 'expiry', card.id)
  if redis.call('HINCRBY', P .. 'boards', card.board, -1) == 0 then redis.call('HDEL', P .. 'boards', card.board) end
end

allow_past_maxmemory()
local expired = due('expiry', now - args.retention)
for _, id in ipairs(expired) do remove(load(id)) end

local unplanned = args.auto_decompose and redis.call('ZRANGE', P .. 'unplanned', 0, args.batch - 1) or {}
for _, id in ipairs(unplanned) do
  local card = load(id)
  -- An earlier version moves a card without taking it from this set.
  redis.call('ZREM', P .. 'unplanned', id)
  if card and card.status == 'triage' then request_plan(card, 'decompose', 'drover') end
end

local pending = due('duties', now)
if redis.call('EXISTS', P .. 'lanes') == 1 then
  redis.call('HSET', P .. 'caps', 'board', int(args.board_cap), 'profile', int(args.profile_cap), 'hold_reviews', args.hold_reviews and '1' or '0')
  while #pending < args.batch do
    local id = claim_one()
    if not id then break end
    pending[#pending + 1] = id
  end
end
for _, id in ipairs(pending) do redis.call('ZADD', P .. 'duties', int(now + args.lease), id) end

local notices = redis.call('LRANGE', P .. 'notices', 0, args.batch - 1)
local first = redis.call('ZRANGE', P .. 'duties', 0, 0, 'WITHSCORES')
local sleep = first[1] and math.max(0, tonumber(first[2]) - now) or -1
if math.max(#expired, #unplanned, #pending, #notices) == args.batch then sleep = 0 end
return { { int(sleep) }, pending, notices }
