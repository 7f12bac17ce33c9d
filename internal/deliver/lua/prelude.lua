-- Times are milliseconds on Redis's clock. Keys, each after the prefix:
--   message:ID    hash  body, created, open (how many targets are pending),
--                       failed, files (their ids), and for each target to:NAME, its status as JSON
--   file:ID       hash  the content of an attachment, in pieces by their offsets. Its id ends in -SIZE.
--   files         zset  those files, by when they expire
--   file_bytes    string  their sizes together
--   line:NAME     list  the messages that wait for a target, the oldest first
--   target:NAME   hash  holder (who serves it), failures in a row, and the last error
--   due           zset  targets with a line, by when one may next be claimed
local P = 'drover:outbox:'
local DAY = 86400000
-- How long a message's fate can be read. Bad news is kept for monthly jobs too.
local KEEP_SENT, KEEP_UNSENT = 7 * DAY, 40 * DAY

local function int(n) return string.format('%d', n) end

local time = redis.call('TIME')
local now = tonumber(time[1]) * 1000 + math.floor(tonumber(time[2]) / 1000)

local function status_of(id, target)
  local status = redis.call('HGET', P .. 'message:' .. id, 'to:' .. target)
  return status and cjson.decode(status)
end

local function save(id, target, status)
  redis.call('HSET', P .. 'message:' .. id, 'to:' .. target, cjson.encode(status))
end

local function size_of(file) return tonumber(string.match(file, '%-(%d+)$')) end

local function drop_file(file)
  redis.call('DEL', P .. 'file:' .. file)
  if redis.call('ZREM', P .. 'files', file) == 0 then return end
  if redis.call('INCRBY', P .. 'file_bytes', int(-size_of(file))) <= 0 then redis.call('DEL', P .. 'file_bytes') end
end

-- conclude records how a message, which has left its line, ended for a target.
local function conclude(id, target, state, reason)
  local key, status = P .. 'message:' .. id, status_of(id, target)
  if not status or status.state ~= 'pending' then return end
  status.state, status.error = state, reason
  save(id, target, status)
  if state == 'failed' then redis.call('HSET', key, 'failed', 1) end
  if redis.call('HINCRBY', key, 'open', -1) > 0 then return end
  for file in string.gmatch(redis.call('HGET', key, 'files') or '', '%S+') do drop_file(file) end
  redis.call('HDEL', key, 'body', 'files')
  if redis.call('HEXISTS', key, 'failed') == 0 then redis.call('PEXPIRE', key, int(KEEP_SENT)) end
end

