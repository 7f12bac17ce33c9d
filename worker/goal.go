package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/drover-fleet/drover/internal/agent"
	"github.com/drover-fleet/drover/internal/goal"
	"github.com/drover-fleet/drover/internal/model"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/transcript"
)

// ModelName names a model in place of a run's own.
type ModelName struct {
	// Provider may be empty for the run's own, and Model for the provider's.
	Provider, Model string
}

// maxJudgeTries is how often the judge is asked about one ending, if its replies cannot be read.
const maxJudgeTries = 3

func (a *attempt) goalRounds() int {
	if a.job.GoalMaxTurns > 0 {
		return a.job.GoalMaxTurns - 1
	}
	return *a.job.CheckRounds
}

// resolveJudge finds the judge's model before the agent's is paid.
func (a *attempt) resolveJudge() (err error) {
	if !a.job.HasGoal() {
		return nil
	}
	a.resolved.judges, err = a.clientsFor(a.worker.cfg.GoalJudge.Provider, a.worker.cfg.GoalJudge.Model)
	if err != nil {
		return fmt.Errorf("auxiliary.goal_judge: %w", err)
	}
	return a.checkBudgets(a.resolved.judges[0])
}

// examineByJudge objects unless a model finds that the agent has reached the prompt's aim.
func (a *attempt) examineByJudge(ctx context.Context, lead leader, outcome *queue.Outcome) (*objection, error) {
	work := goal.Work{Task: a.job.Prompt, Answer: outcome.Output, Messages: lead.Messages(), Check: a.job.CheckCommand}
	for {
		judged := &a.history.rounds
		reason := judged.judgement.Text
		switch verdict := goal.Verdict(judged.judgement.Finding); {
		case verdict == goal.Done:
			return nil, nil
		case verdict != "":
			return &objection{
				reason:  "the judge found that the goal is not reached: " + reason,
				request: "A judge has read your work, and finds that it does not reach the task's aim: " + reason + "\n\nDo what is missing, and show that it holds.",
				final:   verdict == goal.Impossible,
			}, nil
		case judged.judgeTries >= maxJudgeTries:
			return nil, &agent.ModelError{Err: fmt.Errorf(
				"the goal's judge gave no verdict in %d tries: retry the run, or choose another model in auxiliary.goal_judge. It wrote %q", maxJudgeTries, reason)}
		}
		if err := a.askJudge(ctx, work); err != nil {
			return nil, err
		}
	}
}

// askJudge journals the judge's reply together with its cost, so that no successor pays for it again.
func (a *attempt) askJudge(ctx context.Context, work goal.Work) error {
	if err := cmp.Or(a.yieldIfDraining(), a.journal.Flush()); err != nil {
		return err
	}
	// The run may be parked during the call, or lose its worker.
	a.startCheckpoint()
	judge := runModels{a, a.resolved.judges}
	request := goal.Request(work, judge.ContextLength(), a.history.rounds.judgeTries > 0)
	request.Messages[0].Text = a.worker.redactor.String(request.Messages[0].Text)
	reply, err := judge.Complete(ctx, request)
	if withheld, ok := errors.AsType[*model.WithheldError](err); ok {
		return withheld.Err
	}
	if err != nil && !errors.Is(err, model.ErrEmptyReply) {
		return causeOr(ctx, &agent.ModelError{Err: fmt.Errorf("the goal's judge: %w", err)})
	}
	verdict, reason := goal.Read(reply.Message.Text)
	a.record(transcript.Event{Kind: transcript.KindJudgement, Finding: string(verdict), Text: a.worker.redactor.String(reason), Usage: reply.Usage})
	return a.journal.Flush()
}
