package client

import (
	"context"

	"github.com/drover-fleet/drover/internal/batch/protocol"
	"github.com/drover-fleet/drover/internal/batch/results"
)

// These are aliases of types in an internal package. Their fields are part of this package's API.
type (
	// Trial is a finished trial's ID, Sample, Status and Score, with its Prompt, Output, Target and Reason cut short.
	Trial = results.Excerpt
	// ScoreGroup is the Score of the Rows that have one Value in a metadata field.
	ScoreGroup = results.Group
	// BatchComparison has two batches' pass@1 as A and B, the rows that were Fixed or Broke, and some of those as Changes.
	BatchComparison = protocol.Comparison
	// BatchExcerpts are the Trials that ended After that many others.
	BatchExcerpts = protocol.Excerpts
)

// TrialQuery picks a batch's finished trials. Its zero value picks all.
type TrialQuery struct {
	Status string `json:"status,omitempty" oneof:"passed,failed,unscored,error"`
	Page
}

// CompareQuery names the second of two batches.
type CompareQuery struct {
	With  string `json:"with" jsonschema:"The id of batch B."`
	After int    `json:"after,omitempty" jsonschema:"How many of the rows that changed to skip."`
}

// StoredExcerpts counts the trials that a fleet has of a batch.
type StoredExcerpts struct {
	Stored int `json:"stored"`
}

// BatchTrials returns a page of a batch's finished trials, in the order that they ended.
func (c *Client) BatchTrials(ctx context.Context, id string, q TrialQuery) (trials []Trial, next string, err error) {
	return callPage[[]Trial](ctx, c, to("GET /v1/batches/{}/trials", id).where(&q))
}

// BatchScores returns a batch's scores by each metadata field that sorts its rows into a few groups.
func (c *Client) BatchScores(ctx context.Context, id string) (map[string][]ScoreGroup, error) {
	return call[map[string][]ScoreGroup](ctx, c, to("GET /v1/batches/{}/scores", id))
}

// CompareBatches sets two batches side by side, on the rows that both have scored.
func (c *Client) CompareBatches(ctx context.Context, id string, q CompareQuery) (BatchComparison, error) {
	return call[BatchComparison](ctx, c, to("GET /v1/batches/{}/compare", id).where(&q))
}

// SaveExcerpts is for a program that runs a batch. It returns how many trials the fleet then has, and
// stores none of these if the fleet lacks earlier ones.
func (c *Client) SaveExcerpts(ctx context.Context, id string, e BatchExcerpts) (stored int, err error) {
	reply, err := call[StoredExcerpts](ctx, c, to("PUT /v1/batches/{}/excerpts", id).with(e))
	return reply.Stored, err
}
