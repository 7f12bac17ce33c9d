package queue

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/drover-fleet/drover/internal/store/record"
	"github.com/drover-fleet/drover/transcript"
)

// Run is one execution of a job.
type Run struct {
	ID string `json:"id"`
	Outcome
	Source   Source `json:"source"`
	SourceID string `json:"source_id"`
	// CreatedBy names who asked for the run, or for the work that led to it: see Creator.
	CreatedBy string `json:"created_by,omitempty"`
	// ForkedFrom names the run whose conversation and files this one began with.
	ForkedFrom string `json:"forked_from,omitempty"`
	// Queue is where the run waits. It is the job's, unless the run was moved.
	Queue string `json:"queue"`
	// Waiting says what the run waits for, other than its turn in the queue.
	Waiting string `json:"waiting,omitempty"`
	// WaitingSince is set for a run that is parked: since when it has been unable to go on.
	WaitingSince *time.Time `json:"waiting_since,omitempty"`
	// Question is set while the run is queued for a person's answer.
	Question *transcript.Question `json:"question,omitempty"`
	// HasMail says that a message waits, which its agent has not been given yet.
	HasMail bool `json:"has_mail,omitempty"`
	// Requires names the features that a worker must have to take the run.
	Requires []string `json:"requires,omitempty"`

	// Attempts counts the times a worker took the run, and Takeovers those
	// that ended with the worker falling silent.
	Attempts  int `json:"attempts"`
	Takeovers int `json:"takeovers"`
	// Retries counts the times that the run was retried, and FollowUps those that a message opened it again.
	Retries   int `json:"retries"`
	FollowUps int `json:"follow_ups,omitempty"`
	// InFollowUp says that the latest opening was a message's. Its source takes no notice of how that ends.
	InFollowUp bool `json:"-"`
	// Repeated is set only in what Submit returns. It says that the key named this run already.
	Repeated bool `json:"-"`
	// Worker holds the run, or held it last.
	Worker string `json:"worker"`

	CreatedAt  time.Time  `json:"created_at"`
	StartedAt  *time.Time `json:"started_at"`
	FinishedAt *time.Time `json:"finished_at"`
	// Worked is the time of the attempts that have ended, without the waits between them. WorkingSince is
	// when the present one began.
	Worked       Duration   `json:"worked_seconds"`
	WorkingSince *time.Time `json:"working_since,omitempty"`

	Usage Usage `json:"usage"`
	Job   Job   `json:"job"`

	// answer and ended are the record's: see lua/mail.lua.
	answer *transcript.Answer
	ended  string
}

// DeliveryID names the message that tells the job's targets how the run, or its latest retry or follow-up, has ended.
func (r Run) DeliveryID() string { return fmt.Sprintf("%s-%d", r.ID, r.Retries+r.FollowUps) }

// Outcome is how a run stands, and once its state is final, how it ended.
type Outcome struct {
	State  State  `json:"state"`
	Output string `json:"output"`
	Error  string `json:"error"`
	Fault  Fault  `json:"fault,omitempty"`
	// Limit says which limit it was, if the fault is FaultLimit.
	Limit Limit `json:"limit,omitempty"`
	// Cause says what the agent did, if the fault is FaultAgent and it is one of those listed.
	Cause Cause `json:"cause,omitempty"`
	// Warning describes something that went wrong without stopping the run.
	Warning string `json:"warning,omitempty"`
	// Verdict is what a tool that ended the run left for its source to act on.
	Verdict json.RawMessage `json:"verdict,omitempty"`
	// Result is the answer as a value, if the job has an OutputSchema and the run succeeded.
	Result json.RawMessage `json:"result,omitempty"`
	// Check is the result of the job's Check, or else the last of its CheckCommand, if that ran.
	Check *StageResult `json:"check,omitempty"`
	// Parts has those of the job's scenario that were begun. Check is then the last of their checks.
	Parts []PartResult `json:"parts,omitempty"`
	// Attachments are the files that the output names with MEDIA:, if it is to be delivered.
	Attachments []Attachment `json:"attachments,omitempty"`
	Changes
}

// Attachment is a file that goes to the delivery targets with a run's output.
type Attachment struct {
	// Path is as the output has it.
	Path string `json:"path"`
	// ID names the copy that is kept until it has been sent.
	ID string `json:"id"`
}

// State is where a run is in its life.
type State string

// The states of a run.
const (
	Queued    State = "queued"
	Running   State = "running"
	Succeeded State = "succeeded"
	Failed    State = "failed"
	Cancelled State = "cancelled"
)

// States lists every state.
func States() []State { return []State{Queued, Running, Succeeded, Failed, Cancelled} }

// Final reports whether the run has ended.
func (s State) Final() bool { return s == Succeeded || s == Failed || s == Cancelled }

// Fault says whose failure ended a run.
type Fault string

// The kinds of failure.
const (
	// FaultAgent: the agent did not do what the job requires, gave up, or gave no answer.
	FaultAgent Fault = "agent"
	// FaultLimit: the run used up its steps, time, budget or context.
	FaultLimit Fault = "limit"
	// FaultModel: the provider turned the request down or did not answer.
	FaultModel Fault = "model"
	// FaultInfrastructure: a worker, its settings or a backend failed.
	FaultInfrastructure Fault = "infrastructure"
)

// Faults lists every kind of failure.
func Faults() []Fault { return []Fault{FaultAgent, FaultLimit, FaultModel, FaultInfrastructure} }

// Cause says what an agent did to fail its run.
type Cause string

// The causes of FaultAgent.
const (
	// CauseGaveUp: its answer, which is the run's output, starts with [FAILED].
	CauseGaveUp Cause = "gave_up"
	// CauseLoop: it repeated calls that led nowhere, and was stopped.
	CauseLoop Cause = "loop"
	// CauseCallAsText: it kept writing its tool calls as text.
	CauseCallAsText Cause = "call_as_text"
	// CauseEmptyReply: it kept replying with nothing.
	CauseEmptyReply Cause = "empty_reply"
	// CauseRefusal: the model or its provider declined.
	CauseRefusal Cause = "refusal"
	// CauseCheck: the job's check still failed when no round was left.
	CauseCheck Cause = "check"
	// CauseGoal: the judge found that the prompt's aim was not reached when no round was left, or cannot be.
	CauseGoal Cause = "goal"
	// CauseSchema: the answer still did not fit the job's OutputSchema when no round was left.
	CauseSchema Cause = "output_schema"
	// CauseConflict: the commits that the job builds on conflict, and that was not resolved.
	CauseConflict Cause = "conflict"
	// CauseHarness means that the job's harness exited with an error, or seemed to wait for input.
	CauseHarness Cause = "harness"
)

// Usage is what a run has consumed, over all its attempts.
type Usage struct {
	InputTokens  int `json:"input_tokens"`
	OutputTokens int `json:"output_tokens"`
	// CachedTokens is the part of InputTokens that the provider had cached.
	CachedTokens int `json:"cached_tokens"`
	ModelCalls   int `json:"model_calls"`
	ToolCalls    int `json:"tool_calls"`
	// Cost is by the prices that each call's worker had at the time.
	Cost Cost `json:"cost_usd"`
}

// UnmarshalJSON reads a usage that has model calls and no cost as one of unknown cost.
func (u *Usage) UnmarshalJSON(data []byte) error {
	type plain Usage
	read := plain{Cost: UnknownCost}
	err := json.Unmarshal(data, &read)
	*u = Usage(read)
	if u.ModelCalls == 0 {
		u.Cost = max(u.Cost, 0)
	}
	return err
}

// UsageOfCall returns what one model call adds to a run's usage.
func UsageOfCall(u transcript.Usage) Usage {
	usage := Usage{ModelCalls: 1, InputTokens: u.InputTokens, OutputTokens: u.OutputTokens, CachedTokens: u.CachedTokens, Cost: UnknownCost}
	if u.USD != nil {
		usage.Cost = Dollars(*u.USD)
	}
	return usage
}

// Tokens counts input and output together.
func (u Usage) Tokens() int { return u.InputTokens + u.OutputTokens }

// Plus returns the sum of both.
func (u Usage) Plus(more Usage) Usage {
	return Usage{
		InputTokens:  u.InputTokens + more.InputTokens,
		OutputTokens: u.OutputTokens + more.OutputTokens,
		CachedTokens: u.CachedTokens + more.CachedTokens,
		ModelCalls:   u.ModelCalls + more.ModelCalls,
		ToolCalls:    u.ToolCalls + more.ToolCalls,
		Cost:         u.Cost.Plus(more.Cost),
	}
}

// runOf reads a run's record. lua/prelude.lua lists its fields.
func runOf(r record.Hash) (Run, error) {
	run := Run{
		ID:           r["id"],
		Queue:        r["queue"],
		Waiting:      r["waiting"],
		WaitingSince: r.Time("waiting_since", time.Microsecond),
		Attempts:     r.Int("token"),
		Takeovers:    r.Int("takeovers"),
		Retries:      r.Int("retries"),
		FollowUps:    r.Int("follow_ups"),
		HasMail:      r["mail"] != "",
		InFollowUp:   r["following"] != "",
		ended:        r["ended"],
		Worker:       r["worker"],
		CreatedAt:    time.UnixMicro(r.Int64("created")).UTC(),
		StartedAt:    r.Time("started", time.Microsecond),
		FinishedAt:   r.Time("finished", time.Microsecond),
	}
	if r["requires"] != "" {
		run.Requires = strings.Split(r["requires"], ",")
	}
	for _, part := range []struct {
		field string
		into  any
	}{{"job", &run.Job}, {"usage", &run.Usage}, {"outcome", &run.Outcome}, {"question", &run.Question}, {"answer", &run.answer}} {
		if text := r[part.field]; text != "" {
			if err := json.Unmarshal([]byte(text), part.into); err != nil {
				return Run{}, fmt.Errorf("read the %s of %s: %w", part.field, run.ID, err)
			}
		}
	}
	if run.Fault == FaultLimit && run.Limit == "" {
		run.Limit = limitOfOldOutcome(run.Error)
	}
	run.State, run.Source, run.SourceID = State(r["state"]), run.Job.Source, run.Job.SourceID
	run.Worked = Duration(time.Duration(r.Int64("worked")) * time.Microsecond)
	switch {
	case run.State == Running:
		run.WorkingSince = r.Time("claimed", time.Microsecond)
	case r["worked"] == "" && run.StartedAt != nil && run.FinishedAt != nil:
		// The first release kept only these two times.
		run.Worked = Duration(run.FinishedAt.Sub(*run.StartedAt))
	}
	run.ForkedFrom, run.CreatedBy = run.Job.ForkedFrom, run.Job.CreatedBy
	return run, nil
}
