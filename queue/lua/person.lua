-- The steps by which a person and a run reach each other: see mail.lua.

-- send answers 'ok', 'missing', 'full', or 'taken' if the id is another message's. If it opens the run, the ending is added to its journal.
function steps.send(id, message_id, message, limit, ending)
  local run, mailbox = load(id), P .. 'mail:' .. id
  if not run.state then return 'missing' end
  local sum, known = redis.sha1hex(cjson.decode(message).text), redis.call('HGET', P .. 'mail:ids:' .. id, message_id)
  if known then return known == sum and 'ok' or 'taken' end
  if redis.call('LLEN', mailbox) >= tonumber(limit) then return 'full' end
  redis.call('RPUSH', mailbox, message)
  redis.call('HSET', P .. 'mail:ids:' .. id, message_id, sum)
  set(id, 'mail', '1')
  require_mail(run)
  if is_open(run) then return 'ok' end
  if ending ~= '' then redis.call('RPUSH', P .. 'journal:' .. id, ending) end
  follow_up(run, is_private(run.queue) and 'default' or run.queue)
  return 'ok'
end

-- ask parks the worker's own run for a question. Answers with the fence's verdict.
function steps.ask(id, worker, token, question, reason)
  local run = load(id)
  if run.held == 'person' and run.token == token and run.worker == worker then return 'ok' end
  local verdict = fence(run, worker, token)
  if verdict ~= 'ok' then return verdict end
  allow_past_maxmemory()
  end_attempt(run, 'answer', clock())
  park(run, 'person', reason)
  set(id, 'question', question)
  require_mail(run)
  return verdict
end

-- answer has the run go on, if it waits for that question. Answers with 1 if this request's answer is the one that counts.
function steps.answer(id, request, question_id, answer)
  local run, asked = load(id), get(id, 'question', 'answer_request')
  if asked.answer_request == request then return 1 end
  if not asked.question or cjson.decode(asked.question).id ~= question_id then return 0 end
  allow_past_maxmemory()
  unpark(run)
  set(id, 'answer', answer, 'answer_request', request)
  enqueue_resume(run, run.created)
  publish(P .. 'run:' .. id, '')
  return 1
end

-- close answers 1 if the caller is to close the sandbox of that attempt, which no later one then attaches to.
function steps.close(id, attempt)
  local run = get(id, 'held', 'token', 'closed')
  if tonumber(run.closed or 0) >= tonumber(attempt) then return 1 end
  if run.held ~= 'person' or run.token ~= attempt then return 0 end
  allow_past_maxmemory()
  set(id, 'closed', attempt)
  return 1
end

return run_step()
