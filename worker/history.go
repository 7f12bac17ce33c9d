package worker

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/transcript"
)

// history is what the worker needs to know of a run's events, apart from the conversation.
type history struct {
	reopenings int
	// sandbox is the one that is open, if any, and dir is the lead agent's directory in it.
	sandbox *transcript.Sandbox
	dir     string
	// opened says that the run has had a sandbox.
	opened bool
	// forked says that the run began as a copy of one that had a sandbox, and has none of its own yet.
	forked bool
	// postponed counts the latest attempts in a row that follow one which could not go on.
	postponed int
	// suspicions counts the times that the run was parked as the possible cause of its trouble, and
	// callsSinceSuspicion the tool calls that it has finished since the last.
	suspicions, callsSinceSuspicion int
	// parkedAt is when the run was last parked, unless it has had a reply since.
	parkedAt time.Time
	// mustStartOver says that the run was parked after its worker's failure had spoiled its work.
	mustStartOver bool
	// stages holds the last event of each stage that was begun.
	stages map[string]transcript.Event
	// restarts and reminders count those since the last retry.
	restarts, reminders int
	rounds              rounds
	repo                repoLog
	// attempt is the number of the latest, and openedIn that of the one which opened the sandbox.
	attempt, openedIn int
	// asked is the question that has no answer yet, and answers are all that were given, by their questions.
	asked   transcript.Event
	answers map[string]transcript.Answer
	// hasMessages says that a person has written to the agent.
	hasMessages bool
	// outcome is set once the journal has the run's end.
	outcome json.RawMessage
}

func (h *history) apply(e transcript.Event) {
	switch e.Kind {
	case transcript.KindAttempt:
		h.attempt = e.Attempt.Number
		h.repo.applyAttempt()
		h.postponed++
		if e.Attempt.Reason != string(queue.ReasonPostponed) {
			h.postponed = 0
		}
		if e.Attempt.Reopenings() > h.reopenings {
			h.reopenings, h.restarts, h.reminders, h.outcome = e.Attempt.Reopenings(), 0, 0, nil
			h.suspicions, h.rounds = 0, rounds{}
			h.repo.forgetEnding()
			// A retry runs the check again, and any other stage that failed or was interrupted.
			for name, last := range h.stages {
				if name == checkStage || name == commandStage || last.Failed || last.Kind == transcript.KindStage {
					delete(h.stages, name)
				}
			}
		}
	case transcript.KindRestart:
		*h = history{attempt: h.attempt, reopenings: h.reopenings, restarts: h.restarts + 1, suspicions: h.suspicions, repo: repoLog{URL: h.repo.URL, PullRequest: h.repo.PullRequest}}
	case transcript.KindFork:
		// The sandbox in the copied events is the other run's.
		*h = history{dir: h.dir, stages: h.stages, opened: h.opened, forked: h.opened, repo: repoLog{URL: h.repo.URL, Start: h.repo.Start}}
		delete(h.stages, checkStage)
		delete(h.stages, commandStage)
	case transcript.KindSandbox:
		h.sandbox, h.opened, h.openedIn = e.Sandbox, true, h.attempt
	case transcript.KindCheckpoint:
		if h.sandbox != nil && h.sandbox.Filling {
			filled := *h.sandbox
			filled.Filling = false
			h.sandbox = &filled
		}
	case transcript.KindSandboxLost:
		switch {
		case e.Notice:
		case e.Restored:
			h.forked, h.dir = false, e.Dir
			delete(h.stages, e.Stage)
		default:
			h.forked, h.sandbox = false, nil
			delete(h.stages, setupStage)
		}
	case transcript.KindStage, transcript.KindStageResult:
		if h.stages == nil {
			h.stages = map[string]transcript.Event{}
		}
		h.stages[e.Stage] = e
		h.dir = cmp.Or(e.Dir, h.dir)
	case transcript.KindAsked:
		h.asked = e
	case transcript.KindAnswered:
		if h.answers == nil {
			h.answers = map[string]transcript.Answer{}
		}
		h.asked, h.answers[e.Answer.Question] = transcript.Event{}, *e.Answer
	case transcript.KindUser:
		if e.Sender != "" {
			h.hasMessages = true
			h.forgetEnding()
		}
		if e.Reminder {
			h.reminders++
		}
		if e.Objection != "" {
			h.applyObjection(queue.Cause(e.Objection))
		}
	case transcript.KindJudgement:
		h.rounds.judgement = e
		h.rounds.judgeTries++
	case transcript.KindReply:
		h.parkedAt = time.Time{}
	case transcript.KindParked:
		h.parkedAt, h.mustStartOver = e.At, h.mustStartOver || e.Interrupted
		if e.Failed {
			if h.callsSinceSuspicion > callsThatClear {
				h.suspicions = 0
			}
			h.suspicions, h.callsSinceSuspicion = h.suspicions+1, 0
		}
	case transcript.KindResult:
		h.callsSinceSuspicion++
		if e.Dir != "" && e.Agent == "" {
			h.dir = e.Dir
		}
	case transcript.KindRepo:
		h.repo.apply(e)
	case transcript.KindEnd:
		h.outcome = e.Outcome
	}
}
