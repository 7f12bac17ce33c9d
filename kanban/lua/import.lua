-- Stores a card that was made elsewhere, with its history.
return change(function()
  if load(args.id) then return nil, { 'taken', args.id } end
  local board = args.fields.board
  local parents, refusal = check_new_cards(board, args.parents or {}, args.max_cards, 1)
  if not parents then return nil, refusal end

  local card = new_card(args.id, args.fields)
  local key = args.key and board .. '/' .. args.key
  if card.status == 'archived' then
    redis.call('ZADD', P .. 'expiry', int(clock()), card.id)
  elseif key and redis.call('HSETNX', P .. 'keys', key, card.id) == 1 then
    set(card, 'key', key)
  end
  for _, parent in ipairs(parents) do link(parent, card) end
  if card.status == 'todo' and not has_open_parents(card) then
    set(card, 'status', 'scheduled')
    set(card, 'reason', args.scheduled_reason)
  end
  for _, comment in ipairs(args.comments or {}) do append('comments', card, comment, #args.comments) end
  for _, run in ipairs(args.runs or {}) do append('runs', card, run, #args.runs) end
  redis.call('HINCRBY', P .. 'boards', board, 1)
  add_to_indexes(card)
  add_event(card, 'imported')
  return card
end)
