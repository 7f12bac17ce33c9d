-- Stores new cards, all or none. Answers with the first, or with the card that has the key.
return change(function()
  local key = args.key and args.board .. '/' .. args.key
  local known = key and redis.call('HGET', P .. 'keys', key)
  if known then return load(known) end
  local refusal = check_drafts(args)
  if refusal then return nil, refusal end

  local card = store_drafts(args)[1]
  if key then
    set(card, 'key', key)
    redis.call('HSET', P .. 'keys', key, card.id)
  end
  -- An agent puts a card in triage to hold it for a person, so no model is to take it from there.
  if card.status == 'triage' and not args.root then
    redis.call('ZADD', P .. 'unplanned', card.serial, card.id)
    wake()
  end
  return card
end)
