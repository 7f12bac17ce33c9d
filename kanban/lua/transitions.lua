-- Every way in which a card's status may change. A new card starts in ready, todo,
-- triage, scheduled or blocked, and the root of a swarm starts as done.
local TRANSITIONS = {
  promoted  = { from = 'todo',                                to = 'ready review' },
  demoted   = { from = 'ready review',                        to = 'todo' },
  claimed   = { from = 'ready review triage',                 to = 'running' },
  requeued  = { from = 'running',                             to = 'ready review todo triage' },
  gave_up   = { from = 'running',                             to = 'blocked triage' },
  completed = { from = 'running ready review blocked triage', to = 'done' },
  blocked   = { from = 'running ready review',                to = 'blocked triage todo ready review' },
  scheduled = { from = 'running ready review todo blocked triage', to = 'scheduled' },
  unblocked = { from = 'blocked scheduled triage',            to = 'ready review todo' },
  archived  = { from = 'running ready review todo blocked scheduled triage done', to = 'archived' },

  review_requested  = { from = 'running ready blocked triage', to = 'review todo', as = 'sent to review' },
  changes_requested = { from = 'running review blocked',       to = 'ready todo blocked', as = 'sent back' },
  -- An approved card that is to be merged is not done until it has landed.
  approved          = { from = 'running ready review blocked triage', to = 'ready todo' },
  landing_failed    = { from = 'running blocked',              to = 'ready todo blocked' },
  reopened          = { from = 'review done',                  to = 'ready todo' },

  plan_requested = { from = 'triage',  to = 'triage', as = 'specified or decomposed' },
  specified      = { from = 'running', to = 'ready todo' },
  decomposed     = { from = 'running', to = 'todo' },
}
