-- Ends a run under its lease. Answers with the fence's verdict.
local id, worker, token, state, outcome = unpack(ARGV)
local run = load(id)
if run.state == state and run.token == token and run.worker == worker then return 'ok' end
local verdict = fence(run, worker, token)
if verdict ~= 'ok' then return verdict end
finish(run, state, outcome)
-- A message that came too late for the last step is a follow-up, so no one sees the run end. A
-- follow-up that could not even read its message must end, or it would be opened again for ever.
local box = get(id, 'mail', 'unread')
if box.mail and not box.unread then follow_up(load(id), run.queue) end
return verdict
