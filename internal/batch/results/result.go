// Package results keeps a batch's output folder, which is the one record of what
// is finished.
//
// A trial counts once its line is in results.jsonl. That line is written last and
// synced, so whatever a crash leaves behind it is dropped when the batch resumes.
package results

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/drover-fleet/drover/internal/batch/score"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/transcript"
)

// Status is how a trial ended.
type Status string

// The ends of a trial.
const (
	Passed Status = "passed"
	Failed Status = "failed"
	// Unscored had nothing to check.
	Unscored Status = "unscored"
	// Error was not the agent's fault. It is left out of every score.
	Error Status = "error"
)

// IsKnown reports whether it is one of those.
func (s Status) IsKnown() bool { return s == Passed || s == Failed || s == Unscored || s == Error }

// Trial names one sample of one row. Samples count from 0.
type Trial struct {
	ID     string `json:"id"`
	Sample int    `json:"sample"`
}

// Result is a line of results.jsonl.
type Result struct {
	Trial
	Status Status `json:"status"`
	RunID  string `json:"run_id"`
	Output string `json:"output"`
	// Error says why there is no verdict, or which limit stopped the agent.
	Error string             `json:"error,omitempty"`
	Fault queue.Fault        `json:"fault,omitempty"`
	Check *queue.StageResult `json:"check,omitempty"`
	// Score is 1 for a pass, 0 for a failure, and between them for partial credit. It is null without a verdict.
	Score *float64 `json:"score"`
	// Reward is a Harbor task's score, and Rewards are all that its tests wrote, by name.
	Reward  *float64           `json:"reward,omitempty"`
	Rewards map[string]float64 `json:"rewards,omitempty"`
	// Answer is the output as the scorer read it. Unreadable marks a failure in which it found no answer.
	Answer     string `json:"answer,omitempty"`
	Unreadable bool   `json:"unreadable,omitempty"`
	// Scorer is the one that a trial without a check got.
	Scorer score.Match `json:"scorer,omitempty"`
	// Judging is set if a model was asked for the grade.
	Judging *Judging `json:"judge,omitempty"`
	// Reason explains the score.
	Reason string `json:"reason,omitempty"`
	// Unscored marks a trial that failed though its row has nothing to check. Such a
	// row can never pass, so it stays out of pass@k.
	Unscored bool `json:"unscored,omitempty"`

	Prompt   string                     `json:"prompt"`
	Target   Targets                    `json:"target"`
	Metadata map[string]json.RawMessage `json:"metadata"`

	// TaskSteps are those of a Harbor task that were begun. Files is the folder, inside the
	// batch's, with a task's artifacts, and Warnings name those that it lacks.
	TaskSteps []TaskStep `json:"task_steps,omitempty"`
	Files     string     `json:"files,omitempty"`
	Warnings  []string   `json:"warnings,omitempty"`

	// Row is the row's number in the dataset.
	Row   int    `json:"row"`
	Model string `json:"model,omitempty"`
	// ImageDigest is that of the trial's last sandbox, since the image behind a name may change.
	ImageDigest string `json:"image_digest,omitempty"`
	// Tries counts the runs that it took. Usage covers them all, and the other fields describe the last.
	Tries      int                `json:"tries"`
	Usage      queue.Usage        `json:"usage"`
	Steps      int                `json:"steps"`
	Seconds    float64            `json:"seconds"`
	Tools      map[string]ToolUse `json:"tool_stats,omitempty"`
	FinishedAt time.Time          `json:"finished_at"`
}

// Brief returns the result without the texts that a summary does not need.
func (r Result) Brief() Result {
	brief := Result{Trial: r.Trial, Status: r.Status, Score: r.Score, Reward: r.Reward, Rewards: r.Rewards, Unreadable: r.Unreadable}
	brief.Judging, brief.Model, brief.Usage, brief.Tools = r.Judging, r.Model, r.Usage, r.Tools
	if r.Check != nil {
		brief.Check = &queue.StageResult{ExitCode: r.Check.ExitCode, TimedOut: r.Check.TimedOut}
		if strings.Contains(r.Check.Output, noModule) {
			brief.Check.Output = noModule
		}
	}
	return brief
}

// Judging describes the runs in which a model graded an answer.
type Judging struct {
	// RunID is the last of them, and Usage covers them all.
	RunID string      `json:"run_id"`
	Usage queue.Usage `json:"usage"`
}

// Decide gives the result a verdict's score and status.
func (r *Result) Decide(v score.Verdict) {
	r.Score, r.Rewards, r.Answer, r.Unreadable, r.Reason = v.Score, v.Rewards, v.Read, v.Unreadable, v.Reason
	switch {
	case v.Score == nil:
		r.Status = Unscored
	case *v.Score >= 1:
		r.Status = Passed
	default:
		r.Status = Failed
	}
}

// TaskStep is how one step of a Harbor task ended.
type TaskStep struct {
	Name    string             `json:"name"`
	Rewards map[string]float64 `json:"rewards,omitempty"`
	// Error says why it has no rewards.
	Error string `json:"error,omitempty"`
}

// ToolUse counts the calls of one tool.
type ToolUse struct {
	Count   int `json:"count"`
	Success int `json:"success"`
	Failure int `json:"failure"`
}

// Transcript is a line of transcripts.jsonl: the journal of a trial's last run.
type Transcript struct {
	Trial
	RunID   string   `json:"run_id"`
	Row     int      `json:"row"`
	Prompt  string   `json:"prompt"`
	Targets []string `json:"targets,omitempty"`
	// Choices, Rubric and ListCell are the row's, and let its answer be scored again.
	Choices  []string           `json:"choices,omitempty"`
	Rubric   string             `json:"rubric,omitempty"`
	ListCell string             `json:"list_cell,omitempty"`
	Events   []transcript.Event `json:"events"`
}

// Counts are trials by how they ended.
type Counts struct {
	Trials   int `json:"trials"`
	Passed   int `json:"passed"`
	Failed   int `json:"failed"`
	Unscored int `json:"unscored"`
	Errors   int `json:"errors"`
	// Unreadable counts those of the failed ones in which the scorer found no answer.
	Unreadable int `json:"unreadable"`
	// Usage is the agents', and JudgeUsage that of grading their answers.
	Usage      queue.Usage `json:"usage"`
	JudgeUsage queue.Usage `json:"judge_usage,omitzero"`
}

// Add counts one more.
func (c *Counts) Add(r Result) {
	c.Trials++
	c.Usage = c.Usage.Plus(r.Usage)
	if r.Judging != nil {
		c.JudgeUsage = c.JudgeUsage.Plus(r.Judging.Usage)
	}
	if r.Unreadable {
		c.Unreadable++
	}
	switch r.Status {
	case Passed:
		c.Passed++
	case Failed:
		c.Failed++
	case Unscored:
		c.Unscored++
	case Error:
		c.Errors++
	}
}
