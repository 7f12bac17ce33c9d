package agent

import "errors"

// ErrYielded means that the agent stopped, on request, between two actions.
var ErrYielded = errors.New("the agent yielded")

// Limit names one of an agent's limits, as a run's outcome does.
type Limit string

// The limits that end an agent's work. The worker enforces those on time and budget.
const (
	LimitSteps       Limit = "steps"
	LimitTime        Limit = "time"
	LimitBudget      Limit = "budget"
	LimitContext     Limit = "context"
	LimitReplyTokens Limit = "reply_tokens"
)

// LimitError says which limit ended the work.
type LimitError struct {
	Limit  Limit
	Reason string
}

func (e *LimitError) Error() string { return e.Reason }

// Cause names what an agent did to fail, as a run's outcome does.
type Cause string

// The ways in which an agent fails although its model answers.
const (
	CauseGaveUp     Cause = "gave_up"
	CauseLoop       Cause = "loop"
	CauseCallAsText Cause = "call_as_text"
	CauseEmptyReply Cause = "empty_reply"
	CauseRefusal    Cause = "refusal"
	CauseHarness    Cause = "harness"
)

// Failure is the error of an agent whose model was reached, but did not do the work.
type Failure struct {
	Cause  Cause
	Reason string
}

func (e *Failure) Error() string { return e.Reason }

// CauseOf returns the cause of a Failure, and "" for any other error.
func CauseOf(err error) Cause {
	if failure, ok := errors.AsType[*Failure](err); ok {
		return failure.Cause
	}
	return ""
}

// ModelError is a failure of the model's provider.
type ModelError struct{ Err error }

func (e *ModelError) Error() string { return e.Err.Error() }
func (e *ModelError) Unwrap() error { return e.Err }
