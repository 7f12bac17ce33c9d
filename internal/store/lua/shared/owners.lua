-- Who keeps each blob: a run, a workspace or a card. The queue's scripts and the board's
-- share this, and queue/lua/prelude.lua lists the keys.

-- blobs_exist is false once one of the blobs is being deleted.
local function blobs_exist(names)
  for _, name in ipairs(names) do
    if redis.call('HEXISTS', 'drover:blobs:owners', name) == 0 then return false end
  end
  return true
end

-- keep_blobs adds to the blobs that an owner keeps. It passes over those that no longer exist.
local function keep_blobs(owner, names)
  local id = string.match(owner, '^run:(.*)')
  for _, name in ipairs(names) do
    if blobs_exist({ name }) and redis.call('SADD', 'drover:blobs:of:' .. owner, name) == 1 then
      redis.call('HINCRBY', 'drover:blobs:owners', name, 1)
      redis.call('ZREM', 'drover:blobs:unkept', name)
      if id then
        local time = redis.call('TIME')
        redis.call('ZADD', 'drover:blobs:runs', string.format('%d', tonumber(time[1]) * 1000000 + tonumber(time[2])), id)
      end
    end
  end
end

-- replace_blobs makes these the only blobs that an owner keeps.
local function replace_blobs(owner, names)
  keep_blobs(owner, names)
  local wanted = {}
  for _, name in ipairs(names) do wanted[name] = true end
  for _, name in ipairs(redis.call('SMEMBERS', 'drover:blobs:of:' .. owner)) do
    if not wanted[name] then
      redis.call('SREM', 'drover:blobs:of:' .. owner, name)
      if redis.call('HINCRBY', 'drover:blobs:owners', name, -1) <= 0 then redis.call('ZADD', 'drover:blobs:unkept', 0, name) end
    end
  end
end

local function release_blobs(owner)
  replace_blobs(owner, {})
  local id = string.match(owner, '^run:(.*)')
  if id then redis.call('ZREM', 'drover:blobs:runs', id) end
end
