package batch

import (
	"cmp"
	"context"
	"errors"

	"github.com/drover-fleet/drover/internal/batch/results"
	"github.com/drover-fleet/drover/internal/batch/score"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/tools"
)

// Judge names the model that grades answers. What it leaves empty is the worker's default.
type Judge struct {
	Provider string `json:"provider,omitempty"`
	Model    string `json:"model,omitempty"`
}

func (j Judge) String() string { return j.Provider + "/" + j.Model }

// Choices returns those of the judge's runs.
func (j Judge) Choices() queue.Choices {
	return queue.Choices{Provider: j.Provider, Model: j.Model, Toolsets: []string{tools.None}, Options: queue.Options{SystemPrompt: new(score.JudgeInstructions)}}
}

// IsJudge reports whether these are a judge's choices, which name no profile.
func IsJudge(c queue.Choices) bool {
	return c.Profile == "" && c.SystemPrompt != nil && *c.SystemPrompt == score.JudgeInstructions
}

// askJudge completes a result that waits for its grade. The question is a run like any
// other, so a worker holds the model's key, and its cost counts against the budgets.
// A judge that gives no grade leaves an error, and never a score.
func (t *trial) askJudge(ctx context.Context, r *results.Result) error {
	prompt := score.JudgePrompt(t.row.Prompt, r.Output, t.row.Rubric, t.row.Targets)
	job := queue.Job{Prompt: prompt, FreshFolder: true, OnlyAsks: true}.With(t.plan.Judge.Choices())
	failed := func(run queue.Run) bool {
		_, err := gradeOf(run)
		return err != nil
	}
	// The key has the agent's run, so that a grade is never taken for that of another answer.
	asking := series{job: job, name: "judge:" + r.RunID, failed: failed, again: func(run queue.Run) bool { return run.State != queue.Cancelled && failed(run) }}
	runs, err := t.see(ctx, asking)
	if errors.Is(err, queue.ErrInvalidJob) {
		runs, err = []queue.Run{{Outcome: queue.Outcome{Error: err.Error()}}}, nil
	}
	if err != nil {
		return err
	}
	t.judgeRuns = runs
	last := runs[len(runs)-1]
	r.Judging = &results.Judging{RunID: last.ID, Usage: usageOf(runs)}
	verdict, err := gradeOf(last)
	if err != nil {
		r.Status, r.Score, r.Error = results.Error, nil, "the judge gave no grade: "+err.Error()
		return nil
	}
	r.Decide(verdict)
	return nil
}

func gradeOf(run queue.Run) (score.Verdict, error) {
	if run.State != queue.Succeeded {
		return score.Verdict{}, errors.New(cmp.Or(run.Error, "its run was cancelled"))
	}
	return score.ReadGrade(run.Output)
}
