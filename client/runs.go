package client

import (
	"context"
	"encoding/json"
	"math"
	"net/http"
	"strconv"

	"github.com/tmaxmax/go-sse"

	"github.com/drover-fleet/drover/internal/host/clock"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/transcript"
)

// SourceHeader carries RunRequest.Source. It is a header so that a server which
// does not know it still takes the run.
const SourceHeader = "Drover-Source"

// ForegroundHeader carries the field Foreground of a RunRequest or a RetryRequest, for the same reason.
const ForegroundHeader = "Drover-Foreground"

// RunRequest is a task for an agent.
type RunRequest struct {
	Prompt string `json:"prompt"`
	// Key makes a repeated request return the run that the first one made.
	Key       string      `json:"key,omitempty" jsonschema:"The same as the Idempotency-Key header."`
	Workspace string      `json:"workspace,omitempty" jsonschema:"Keeps the run's files for the next run that gives this name."`
	Files     []File      `json:"files,omitempty" jsonschema:"They are in the run's folder when it starts."`
	Deliver   queue.Names `json:"deliver,omitempty" jsonschema:"The targets that get its questions and its result."`
	queue.Choices
	// Source is queue.SourceAPI, which is the default, or queue.SourceCLI.
	Source queue.Source `json:"-"`
	// Foreground says that the caller waits for the run: see queue.Job.
	Foreground bool `json:"-"`
}

func (in RunRequest) headers() http.Header {
	return http.Header{SourceHeader: {string(in.Source)}, ForegroundHeader: {strconv.FormatBool(in.Foreground)}}
}

// RunQuery picks runs. Its zero value picks all.
type RunQuery struct {
	State     queue.State  `json:"state,omitempty"`
	Source    queue.Source `json:"source,omitempty"`
	SourceID  string       `json:"source_id,omitempty" jsonschema:"The id of a cron job, card or batch."`
	Since     string       `json:"since,omitempty" jsonschema:"Runs that were created within this long, such as 12h or 7d, or since this RFC 3339 time."`
	Profile   string       `json:"profile,omitempty" jsonschema:"Jobs that name none have the profile default."`
	CreatedBy string       `json:"created_by,omitempty" jsonschema:"Such as the name of a token."`
	Fault     queue.Fault  `json:"fault,omitempty"`
	Search    string       `json:"search,omitempty" jsonschema:"A text in the run's id, prompt, answer, error or reason to wait, in any letter case."`
	Page
}

// PicksAll reports whether the query sets no condition.
func (q RunQuery) PicksAll() bool { return q == RunQuery{Page: q.Page} }

// RetryRunsRequest says which runs go on, and how.
type RetryRunsRequest struct {
	RunQuery
	IDs []string `json:"ids,omitempty" jsonschema:"Up to 1,000 runs, in place of any condition."`
	RetryRequest
}

// ChangedRuns is what became of one page of the runs that a query picks.
type ChangedRuns struct {
	Runs []queue.Run `json:"runs"`
	// Skipped are those that could not be changed. Runs whose state leaves nothing to do are in neither list.
	Skipped []SkippedRun `json:"skipped"`
	Next    string       `json:"next_cursor,omitempty" jsonschema:"While this is set, send the request again with it as the cursor."`
}

// SkippedRun says why a run was left as it is.
type SkippedRun struct {
	ID     string `json:"id"`
	Reason string `json:"reason"`
}

// RetryRequest says how a run goes on. Each choice that it makes replaces the job's.
type RetryRequest struct {
	FromStart bool `json:"from_start,omitempty" jsonschema:"Start over, and repeat every step."`
	// RenewBudget raises each budget that the request does not set by what the run has spent.
	RenewBudget bool           `json:"renew_budget,omitempty" jsonschema:"Raise its budget by what it has spent, unless the request sets one."`
	Queue       string         `json:"queue,omitempty"`
	Provider    string         `json:"provider,omitempty"`
	Model       string         `json:"model,omitempty"`
	MaxSteps    int            `json:"max_steps,omitempty"`
	Timeout     queue.Duration `json:"timeout,omitempty"`
	queue.Budget
	queue.Options
	// Foreground says that the caller waits for the run: see queue.Job.
	Foreground bool `json:"-"`
}

// EventsQuery says where a stream of a run's events starts.
type EventsQuery struct {
	After int `json:"after,omitempty" jsonschema:"Start after the event of this number. Last-Event-ID overrides it."`
}

// SubmitRun stores a run, and returns it at once.
func (c *Client) SubmitRun(ctx context.Context, in RunRequest) (queue.Run, error) {
	r := to("POST /v1/runs").with(in)
	r.header = in.headers()
	return call[queue.Run](ctx, c, r)
}

// Run returns one run.
func (c *Client) Run(ctx context.Context, id string) (queue.Run, error) {
	return call[queue.Run](ctx, c, to("GET /v1/runs/{}", id))
}

// Runs returns a page of runs, the newest first.
func (c *Client) Runs(ctx context.Context, q RunQuery) (runs []queue.Run, next string, err error) {
	return callPage[[]queue.Run](ctx, c, to("GET /v1/runs").where(&q))
}

// CancelRun ends a run for good. One that has already ended is returned as it is.
func (c *Client) CancelRun(ctx context.Context, id string) (queue.Run, error) {
	return call[queue.Run](ctx, c, to("POST /v1/runs/{}/cancel", id))
}

// RetryRun opens a run that has ended.
func (c *Client) RetryRun(ctx context.Context, id string, in RetryRequest) (queue.Run, error) {
	r := to("POST /v1/runs/{}/retry", id).with(in)
	r.header = http.Header{ForegroundHeader: {strconv.FormatBool(in.Foreground)}}
	return call[queue.Run](ctx, c, r)
}

// CancelRuns cancels the open runs among a page of those that the query picks. It must set a condition.
func (c *Client) CancelRuns(ctx context.Context, q RunQuery) (ChangedRuns, error) {
	return call[ChangedRuns](ctx, c, to("POST /v1/runs/cancel").with(q))
}

// RetryRuns opens the failed and cancelled runs among a page of those that the query picks. It must set a condition.
// Runs that succeeded are opened only if it asks for that state, and a batch's trials only if it asks for their source.
func (c *Client) RetryRuns(ctx context.Context, in RetryRunsRequest) (ChangedRuns, error) {
	return call[ChangedRuns](ctx, c, to("POST /v1/runs/retry").with(in))
}

// Journal returns a page of a run's events, the oldest first.
func (c *Client) Journal(ctx context.Context, id string, p Page) (events []transcript.Event, next string, err error) {
	return callPage[[]transcript.Event](ctx, c, to("GET /v1/runs/{}/journal", id).where(&p))
}

// Transcript returns all of a run's events so far.
func (c *Client) Transcript(ctx context.Context, id string) ([]transcript.Event, error) {
	return Collect(0, func(p Page) ([]transcript.Event, string, error) { return c.Journal(ctx, id, p) })
}

// FollowRun passes each event whose number is above after to see, once and in
// order, and returns the run when it has ended. see may be nil. Once it has
// reached the server, it waits through any outage.
func (c *Client) FollowRun(ctx context.Context, id string, after int, see func(transcript.Event) error) (run queue.Run, err error) {
	if see == nil {
		after = math.MaxInt32
	}
	next := func() request { return to("GET /v1/runs/{}/events", id).where(&EventsQuery{After: after}) }
	err = c.stream(ctx, next, func() {}, func(sent sse.Event) error {
		if sent.Type == "done" {
			if err := json.Unmarshal([]byte(sent.Data), &run); err != nil {
				return err
			}
			return errStreamDone
		}
		var event transcript.Event
		if err := json.Unmarshal([]byte(sent.Data), &event); err != nil {
			return err
		}
		after = event.Seq
		return see(event)
	})
	return run, err
}

// WaitForRun returns the run when it has ended, and waits through any outage. A
// server takes any number of these at once, where it limits FollowRun.
func (c *Client) WaitForRun(ctx context.Context, id string) (queue.Run, error) {
	r := to("GET /v1/runs/{}/wait", id)
	r.waits = true
	for {
		run, err := call[queue.Run](ctx, c, r)
		switch {
		case err == nil && run.State.Final(), err != nil && AsError(err).Permanent():
			return run, err
		case err != nil:
			if err := clock.Sleep(ctx, reconnectAfter); err != nil {
				return run, err
			}
		}
	}
}
