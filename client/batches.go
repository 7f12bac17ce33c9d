package client

import (
	"context"

	"github.com/drover-fleet/drover/internal/batch/protocol"
	"github.com/drover-fleet/drover/queue"
)

// Batch is a batch's progress and scores: its Name and State, and the fields of its summary.json.
type Batch = protocol.Record

// BatchBeat is "start", "alive" or "end".
type BatchBeat = protocol.Beat

// BatchProgress is a detached Batch with some of its finished Trials, of which there are Total. Each
// has the Result, Transcript and Trajectory that are its lines in the batch's folder.
type BatchProgress = protocol.Progress

// BatchHandover is the Record of a batch that is left to the fleet, and the Files that hold its rows.
type BatchHandover = protocol.Handover

// BatchResultsQuery skips the trials that are known.
type BatchResultsQuery struct {
	After int `json:"after,omitempty" jsonschema:"How many finished trials to skip."`
}

// These are the bodies of the routes through which a command runs a batch.
type (
	// BatchBudget is what all of a batch's trials may use together.
	BatchBudget struct {
		queue.Budget
		Used queue.Usage `json:"used,omitzero" jsonschema:"What they are known to have used so far."`
	}
	// BatchSpending says whether that budget is used up.
	BatchSpending struct {
		Spent bool `json:"spent"`
	}
	// BatchHeartbeat says that the command has started, is alive or has ended.
	BatchHeartbeat struct {
		Beat BatchBeat `json:"beat"`
	}
	// BatchOrder is the answer to a heartbeat.
	BatchOrder struct {
		Stop bool `json:"stop" jsonschema:"Someone has cancelled the batch."`
	}
	// BatchFileState says whether the fleet has a file.
	BatchFileState struct {
		Stored bool `json:"stored"`
	}
	// BatchTrials names trials by their runs.
	BatchTrials struct {
		Runs []string `json:"runs"`
	}
)

// Batches returns a page of batches, the newest first.
func (c *Client) Batches(ctx context.Context, p Page) (batches []Batch, next string, err error) {
	return callPage[[]Batch](ctx, c, to("GET /v1/batches").where(&p))
}

// Batch returns one batch.
func (c *Client) Batch(ctx context.Context, id string) (Batch, error) {
	return call[Batch](ctx, c, to("GET /v1/batches/{}", id))
}

// CancelBatch stops the command that runs a batch, wherever that is, and ends the open trials.
func (c *Client) CancelBatch(ctx context.Context, id string) (Batch, error) {
	return call[Batch](ctx, c, to("POST /v1/batches/{}/cancel", id))
}

// BatchResults returns the next of a detached batch's trials after that many, in the order that they ended.
func (c *Client) BatchResults(ctx context.Context, id string, after int) (BatchProgress, error) {
	return call[BatchProgress](ctx, c, to("GET /v1/batches/{}/results", id).where(&BatchResultsQuery{after}))
}

// SaveBatch stores a batch's progress. It and the methods below are for a program
// that runs a batch, as 'drover batch run' does. Each is safe to repeat.
func (c *Client) SaveBatch(ctx context.Context, b Batch) error {
	return c.do(ctx, to("PUT /v1/batches/{}", b.ID).with(b))
}

// DetachBatch has the fleet's workers run a batch, whose files they have.
func (c *Client) DetachBatch(ctx context.Context, id string, h BatchHandover) error {
	return c.do(ctx, to("POST /v1/batches/{}/detach", id).with(h))
}

// CheckTrials refuses choices that no trial could work with, before a batch begins.
func (c *Client) CheckTrials(ctx context.Context, choices queue.Choices) error {
	return c.do(ctx, to("POST /v1/batches/check").with(choices))
}

// BatchHeartbeat keeps a batch listed as running for ten seconds, and reports whether it is to stop.
func (c *Client) BatchHeartbeat(ctx context.Context, id string, beat BatchBeat) (stop bool, err error) {
	order, err := call[BatchOrder](ctx, c, to("POST /v1/batches/{}/heartbeat", id).with(BatchHeartbeat{beat}))
	return order.Stop, err
}

// SetBatchBudget sets what all trials may use, and raises what they have used to at least that much.
func (c *Client) SetBatchBudget(ctx context.Context, id string, budget queue.Budget, used queue.Usage) error {
	return c.do(ctx, to("PUT /v1/batches/{}/budget", id).with(BatchBudget{budget, used}))
}

// BatchBudgetSpent reports whether that budget is used up.
func (c *Client) BatchBudgetSpent(ctx context.Context, id string) (bool, error) {
	spending, err := call[BatchSpending](ctx, c, to("GET /v1/batches/{}/budget", id))
	return spending.Spent, err
}

// SubmitTrial returns the run that has the job's key, and submits it if there is none.
func (c *Client) SubmitTrial(ctx context.Context, id string, job queue.Job) (queue.Run, error) {
	return call[queue.Run](ctx, c, to("POST /v1/batches/{}/trials", id).with(job))
}

// RemoveTrials forgets those of the runs that have ended.
func (c *Client) RemoveTrials(ctx context.Context, id string, runs []string) error {
	return c.do(ctx, to("POST /v1/batches/{}/trials/remove", id).with(BatchTrials{runs}))
}

// CancelTrials ends the open trials of a batch that no command is running, and removes its files.
func (c *Client) CancelTrials(ctx context.Context, id string) error {
	return c.do(ctx, to("POST /v1/batches/{}/trials/cancel", id))
}

// KeepBatchFile renews the life of the file with that SHA-256, and reports whether the fleet has it.
func (c *Client) KeepBatchFile(ctx context.Context, id, hash string) (bool, error) {
	state, err := call[BatchFileState](ctx, c, to("POST /v1/batches/{}/files/{}/keep", id, hash))
	return state.Stored, err
}

// PutBatchFile stores a file for a week. A trial's job names it as the blob "ID:HASH".
func (c *Client) PutBatchFile(ctx context.Context, id, hash string, content []byte) error {
	return c.do(ctx, to("PUT /v1/batches/{}/files/{}", id, hash).with(content))
}

// RemoveBatchFile removes a file before it expires.
func (c *Client) RemoveBatchFile(ctx context.Context, id, hash string) error {
	return c.do(ctx, to("DELETE /v1/batches/{}/files/{}", id, hash))
}
