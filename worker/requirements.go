package worker

import (
	"context"
	"fmt"
	"strings"

	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/transcript"
)

// A requirement is something that must hold when the agent ends, for its run to succeed.
type requirement struct {
	// cause names it in the journal, and in the outcome of a run that never meets it.
	cause queue.Cause
	// rounds is how many of its objections may go back to the agent.
	rounds int
	// examine returns nil to accept the ending, and may add what it found to the outcome. After a
	// takeover it is called again for the same ending, so it journals whatever must not be repeated.
	examine func(ctx context.Context, outcome *queue.Outcome) (*objection, error)
}

// An objection says why an ending is not accepted.
type objection struct {
	// reason is the run's error if no round is left, and request is what the agent is told otherwise.
	reason, request string
	// final says that another round would not help.
	final bool
}

// requirements returns the job's, in the order in which they are examined: the cheapest first.
func (a *attempt) requirements(lead leader) (all []requirement) {
	// Each part of a scenario has a check of its own.
	if a.job.Scenario != nil {
		return nil
	}
	if a.job.Repo != "" && a.job.RepoRole == "" {
		all = append(all, requirement{queue.CauseConflict, conflictRounds, a.examineConflicts})
	}
	if a.job.OutputSchema != "" && lead != nil {
		all = append(all, requirement{queue.CauseSchema, *a.job.CheckRounds, a.examineBySchema})
	}
	if a.job.CheckCommand != "" {
		all = append(all, requirement{queue.CauseCheck, *a.job.CheckRounds, a.examineByCheck})
	}
	if a.job.HasGoal() && lead != nil {
		all = append(all, requirement{queue.CauseGoal, a.goalRounds(), func(ctx context.Context, outcome *queue.Outcome) (*objection, error) {
			return a.examineByJudge(ctx, lead, outcome)
		}})
	}
	return all
}

// meetRequirements runs the lead agent until every requirement accepts its ending, or one has no
// round left. Each new ending is examined from the first requirement on, since the agent may have
// undone what had passed. lead is nil in a job without an agent, whose output is examined once.
func (a *attempt) meetRequirements(ctx context.Context, lead leader, output string) (queue.Outcome, error) {
	var lastCheck *queue.StageResult
	for {
		outcome, err := queue.Outcome{State: queue.Succeeded, Output: output}, error(nil)
		if lead != nil {
			outcome, err = a.runToEnding(ctx, lead)
		}
		if err != nil || outcome.State != queue.Succeeded || a.unfinished {
			outcome.Check = lastCheck
			return outcome, err
		}
		unmet, objection, err := firstObjection(ctx, a.requirements(lead), &outcome)
		if err != nil || objection == nil {
			return outcome, err
		}
		used := a.history.rounds.objections[unmet.cause]
		if lead == nil || objection.final || used >= unmet.rounds {
			return queue.Outcome{
				State: queue.Failed, Fault: queue.FaultAgent, Cause: unmet.cause, Error: objection.reason, Output: outcome.Output, Check: outcome.Check,
			}, nil
		}
		lastCheck = outcome.Check
		a.tell(lead, transcript.Event{Objection: string(unmet.cause), Text: a.describeObjection(objection, used+1, unmet.rounds)})
	}
}

func firstObjection(ctx context.Context, all []requirement, outcome *queue.Outcome) (requirement, *objection, error) {
	for _, required := range all {
		if objection, err := required.examine(ctx, outcome); err != nil || objection != nil {
			return required, objection, err
		}
	}
	return requirement{}, nil, nil
}

func (a *attempt) describeObjection(o *objection, round, rounds int) string {
	again := "give your whole answer again, since it replaces the last"
	if len(a.job.EndWith) > 0 && a.resolved.harness == nil {
		again = "call " + strings.Join(a.job.EndWith, " or ") + ", since your last such call did not count"
	}
	return fmt.Sprintf("[The task is not done yet (round %d of %d). %s\n\nThen %s.]", round, rounds, o.request, again)
}

// tell sends the lead agent a message that the worker counts.
func (a *attempt) tell(lead leader, message transcript.Event) {
	message.Kind = transcript.KindUser
	a.history.apply(message)
	lead.Record(message)
}

// rounds is what the journal says of the requirements, since the last retry.
type rounds struct {
	// objections counts those that went back to the agent.
	objections map[queue.Cause]int
	// judgement is the judge's last reply on the agent's latest ending, and judgeTries counts those.
	judgement  transcript.Event
	judgeTries int
}

// applyObjection counts a round, and forgets what was found of the ending that it turned down.
func (h *history) applyObjection(cause queue.Cause) {
	if h.rounds.objections == nil {
		h.rounds.objections = map[queue.Cause]int{}
	}
	h.rounds.objections[cause]++
	h.forgetEnding()
}

// forgetEnding is for an agent that goes on, whose next ending must be examined and committed anew.
func (h *history) forgetEnding() {
	h.rounds = rounds{objections: h.rounds.objections}
	h.repo.forgetEnding()
	h.reminders = 0
	delete(h.stages, commandStage)
}
