-- Makes a card wait for a parent, or with args.remove, no longer.

-- path_between returns the ids on a path down from one card to another, if there is one.
local function path_between(from, to)
  local came_from, frontier, i = { [from] = from }, { from }, 1
  while frontier[i] and not came_from[to] do
    for _, id in ipairs(redis.call('SMEMBERS', P .. 'children:' .. frontier[i])) do
      if not came_from[id] then
        came_from[id] = frontier[i]
        frontier[#frontier + 1] = id
      end
    end
    i = i + 1
  end
  if not came_from[to] then return nil end
  local path = { to }
  while path[1] ~= from do table.insert(path, 1, came_from[path[1]]) end
  return path
end

return change(function()
  local parent, child = load(args.parent), load(args.id)
  if not parent then return missing(args.parent) end
  if not child then return missing(args.id) end
  local linked = redis.call('SISMEMBER', P .. 'parents:' .. child.id, parent.id) == 1
  if args.remove then
    if not linked then return refuse(parent.id .. ' is not a parent of ' .. child.id) end
    unlink(parent.id, child.id)
    add_event(child, 'unlinked', parent.id)
    stop_waiting_for(child, parent.id)
    return child
  end
  if linked then return child end
  if parent.board ~= child.board then return refuse(parent.id .. ' and ' .. child.id .. ' are on different boards') end
  local path = path_between(child.id, parent.id)
  if path then
    if #path > 8 then path = { path[1], path[2], '…', path[#path] } end
    return refuse('that would make a cycle: ' .. table.concat(path, ' -> ') .. ' -> ' .. child.id)
  end
  if is_one_of(child.status, 'done archived') then
    return refuse(child.id .. ' is ' .. child.status .. ', so it can wait for nothing')
  end
  if redis.call('SCARD', P .. 'parents:' .. child.id) >= args.max_parents then
    return refuse(child.id .. ' has ' .. int(args.max_parents) .. ' parents, which is the limit')
  end
  link(parent, child)
  add_event(child, 'linked', parent.id)
  demote_if_waiting(child)
  return child
end)
